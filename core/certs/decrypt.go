package certs

import (
	"encoding/pem"
	"errors"

	"github.com/millrace/millrace/core/settings"
)

func decryptKey(*pem.Block, settings.Secret) (*pem.Block, error) {
	return nil, errors.New("its key is encrypted: decrypt it with openssl pkey")
}
