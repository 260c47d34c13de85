package keys

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"parley/spec"
)

// SealJSON encrypts a value for a column of the database.
func (o *Opaque) SealJSON(value any) []byte { return o.Seal(spec.MustEncode(value)) }

// OpenJSON undoes [Opaque.SealJSON]. Its error quotes nothing of the value.
func (o *Opaque) OpenJSON(sealed []byte, into any) error {
	if plain, ok := o.Open(sealed); !ok || json.Unmarshal(plain, into) != nil {
		return fmt.Errorf("a stored record was altered, or sealed under another key (%s %s)", o.purpose, o.incarnation)
	}
	return nil
}
