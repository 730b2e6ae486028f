package acl

import (
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// stored is a Binding with the protocol's numbers, which no library can rename.
type stored struct {
	Kind       int8   `json:"kind"`
	Pattern    int8   `json:"pattern"`
	Name       string `json:"name"`
	Principal  string `json:"principal"`
	Host       string `json:"host"`
	Operation  int8   `json:"operation"`
	Permission int8   `json:"permission"`
}

// MarshalJSON implements json.Marshaler.
func (b Binding) MarshalJSON() ([]byte, error) {
	return json.Marshal(stored{int8(b.Kind), int8(b.Pattern), b.Name, b.Principal, b.Host, int8(b.Operation), int8(b.Permission)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Binding) UnmarshalJSON(encoded []byte) error {
	var s stored
	err := json.Unmarshal(encoded, &s)
	*b = Binding{Resource{Kind(s.Kind), Pattern(s.Pattern), s.Name}, s.Principal, s.Host, Operation(s.Operation), Permission(s.Permission)}
	return err
}

// MarshalJSON implements json.Marshaler. Equal sets give equal bytes.
func (s *Set) MarshalJSON() ([]byte, error) {
	if s.Len() == 0 {
		return []byte("[]"), nil // null would come back as no set at all.
	}
	return json.Marshal(s.Find(Filter{
		Kind: kmsg.ACLResourceTypeAny, Pattern: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, Permission: kmsg.ACLPermissionTypeAny,
	}))
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Set) UnmarshalJSON(encoded []byte) error {
	var bindings []Binding
	err := json.Unmarshal(encoded, &bindings)
	*s = *new(Set).changed(Change{Create: bindings})
	return err
}
