package certs

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
)

// Each file holds the key of certificate.pem, which serves nothing else, as
// openssl pkcs8 -topk8 encrypts it with the password "sésame" and the flags shown.
func TestKeysThatOpenSSLEncryptedAreOpenedOrNamed(t *testing.T) {
	for _, c := range []struct{ file, password, want string }{
		{"default", "sésame", "<nil>"},
		{"aes128-sha1", "sésame", "<nil>"},   // -v2 aes-128-cbc -v2prf hmacWithSHA1
		{"aes192-sha512", "sésame", "<nil>"}, // -v2 aes-192-cbc -v2prf hmacWithSHA512
		{"default", "hunter2", "ssl.key.password is wrong"},
		{"default", "", "ssl.key.password is wrong or missing"},
		{"scrypt", "sésame", "convert it with"}, // -scrypt
		{"pkcs12", "sésame", "convert it with"}, // -v1 PBE-SHA1-3DES
	} {
		store := write(t, "", content("testdata/"+c.file+".pem")+content("testdata/certificate.pem"))
		if _, err := Open("SSL", ssl("keystore.location", store, "key.password", c.password), quiet); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s with %q: got %v, want %s", c.file, c.password, err, c.want)
		}
	}
}

func TestAnEncryptedKeyThatIsCutShortIsRefused(t *testing.T) {
	block, _ := pem.Decode([]byte(content("testdata/default.pem")))
	for size := range block.Bytes {
		if _, err := decryptKey(&pem.Block{Bytes: block.Bytes[:size]}, "sésame"); err == nil {
			t.Errorf("its first %d bytes were taken for a key", size)
		}
	}
	// The vector is the only string of 16 bytes after the cipher's identifier. This makes it one of 15.
	damaged := bytes.Replace(block.Bytes, []byte("\x01\x2a\x04\x10"), []byte("\x01\x2a\x04\x0f"), 1)
	if _, err := decryptKey(&pem.Block{Bytes: damaged}, "sésame"); !strings.Contains(fmt.Sprint(err), "damaged") {
		t.Errorf("a short vector gave %v", err)
	}
}
