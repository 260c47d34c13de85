// Package keys holds the domain key, and derives from it one key per purpose and generation.
//
// The domain key is a file, which a KMS may wrap, and never a database row: a copy of the
// database alone yields no content and signs nothing. The database says only which
// generations are in use. Whatever is sealed or signed names its own, so nothing is
// rewritten by a rotation, and a replica reads what another wrote before it has heard of one.
package keys

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"sync/atomic"

	"parley/spec"
)

const keyBytes = 32

// Purpose names a symmetric key. No key has two purposes.
type Purpose string

// The purposes.
const (
	RoomWrapping Purpose = "room-wrapping"
	Cursors      Purpose = "cursors"
	SearchTerms  Purpose = "search-terms"
	SearchPages  Purpose = "search-pages"
	Links        Purpose = "links"
	Tokens       Purpose = "tokens"
	Outbox       Purpose = "outbox"
	Subjects     Purpose = "pairwise-subjects"
	FileWrapping Purpose = "file-wrapping"
	FileTickets  Purpose = "file-tickets"
	FilePlace    Purpose = "file-place" // names the domain's folder in a store
	Check        Purpose = "check"      // stored, so that a database refuses another domain's key
)

var signingPurposes = []spec.KeyPurpose{spec.ReceiptKey, spec.AuditKey, spec.ApprovalKey, spec.ExportKey, spec.LeaseKey}

// Domain is a domain's keys. It is safe for concurrent use.
type Domain struct {
	root     []byte // the founding domain key
	wrapping cipher.AEAD
	file     atomic.Pointer[file]
	inUse    atomic.Pointer[schedule]

	reading, following sync.Mutex
}

// New returns a fresh domain key.
func New() *Domain { return fromFile(&file{keys: []domainKey{{secret: randomKey()}}}) }

func fromFile(f *file) *Domain {
	d := &Domain{root: f.keys[0].secret}
	d.wrapping = randomNonceAEAD(d.Secret(RoomWrapping))
	d.file.Store(f)
	// Until the database says otherwise, so that an operator's link is good whichever is in use.
	d.inUse.Store(&schedule{versions: map[spec.KeyKind]version{spec.DomainKeyKind: {domainKey: f.newest()}}, succession: func() spec.Succession { return nil }})
	return d
}

// Secret returns the 32-byte key for a purpose that never rotates, such as naming or indexing.
func (d *Domain) Secret(purpose Purpose) []byte { return expand(d.root, secretLabel(purpose)) }

func secretLabel(purpose Purpose) string { return "parley/secret/v1/" + string(purpose) }
func signerLabel(name string) string     { return "parley/signer/v1/" + name }

func (d *Domain) founding(purpose spec.KeyPurpose) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(expand(d.root, signerLabel(string(purpose))))
}

// Signer signs with whichever key of a purpose is in use at the time.
func (d *Domain) Signer(purpose spec.KeyPurpose) spec.Signer {
	founding := d.founding(purpose)
	return func(message []byte) []byte {
		if sign := d.inUse.Load().signers[purpose]; sign != nil {
			return sign(message)
		}
		return ed25519.Sign(founding, message)
	}
}

// PrivateKey is for a key whose owner counts its generations, and tells verifiers of them.
// If the file lacks that domain key, work is held, and the result is one that nobody trusts.
func (d *Domain) PrivateKey(name string, domainKey int) ed25519.PrivateKey {
	secret := randomKey()
	if keys := d.file.Load().keys; domainKey < len(keys) {
		secret = keys[domainKey].secret
	}
	return ed25519.NewKeyFromSeed(expand(secret, signerLabel(name)))
}

// Keyring returns the public halves of the founding keys, which endorse all later ones.
func (d *Domain) Keyring() spec.Keyring {
	var ring spec.Keyring
	for _, purpose := range signingPurposes {
		ring = append(ring, spec.PublicKey{Purpose: purpose, Key: d.founding(purpose).Public().(ed25519.PublicKey)})
	}
	return ring
}

func randomKey() []byte {
	key := make([]byte, keyBytes)
	rand.Read(key)
	return key
}

func expand(secret []byte, label string) []byte {
	return must(hkdf.Expand(sha256.New, secret, label, keyBytes))
}

func randomNonceAEAD(key []byte) cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(key))))
}

// must is for constructors that fail only on a key of the wrong length.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
