package repository

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/theupdateframework/go-tuf/v2/metadata"
	"golang.org/x/crypto/ssh"
)

type signedRoot = metadata.Metadata[metadata.RootType]

// Keys are Ed25519 keys as ssh-keygen writes them, in a folder for each role. A root trusts
// a role's NAME.pub files, and asks for a majority of them. The private keys that are there sign.
type Keys struct {
	Dir string
	// Passphrase is asked for each private key that has one.
	Passphrase func(path string) ([]byte, error)
}

// list returns the paths of a role's public keys, or of its private ones.
func (k *Keys) list(role string, public bool) (paths []string, err error) {
	entries, err := os.ReadDir(filepath.Join(k.Dir, role))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".pub") == public && name[0] != '.' {
			paths = append(paths, filepath.Join(k.Dir, role, name))
		}
	}
	return paths, err
}

func (k *Keys) entrust(root *metadata.RootType) error {
	for _, role := range []string{metadata.ROOT, metadata.TARGETS, metadata.SNAPSHOT, metadata.TIMESTAMP} {
		paths, err := k.list(role, true)
		if err != nil {
			return err
		} else if len(paths) == 0 {
			return fmt.Errorf("%s has no public key; make one there with 'ssh-keygen -t ed25519'", filepath.Join(k.Dir, role))
		}
		for _, path := range paths {
			key, err := readPublic(path)
			if err == nil {
				err = root.AddKey(key, role)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
		root.Roles[role].Threshold = len(root.Roles[role].KeyIDs)/2 + 1
	}
	return nil
}

var errKeyType = errors.New("it is not an Ed25519 key")

func readPublic(path string) (*metadata.Key, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey(text)
	if err != nil {
		return nil, err
	} else if key.Type() != ssh.KeyAlgoED25519 {
		return nil, errKeyType
	}
	return metadata.KeyFromPublicKey(key.(ssh.CryptoPublicKey).CryptoPublicKey())
}

func (k *Keys) readPrivate(path string) (signature.Signer, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	parsed, err := ssh.ParseRawPrivateKey(text)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked && k.Passphrase != nil {
		var passphrase []byte
		if passphrase, err = k.Passphrase(path); err == nil {
			parsed, err = ssh.ParseRawPrivateKeyWithPassphrase(text, passphrase)
		}
	}
	if err != nil {
		return nil, err
	}
	key, ok := parsed.(*ed25519.PrivateKey)
	if !ok {
		return nil, errKeyType
	}
	return signature.LoadED25519Signer(*key)
}

// sign returns metadata with a signature by each of a role's private keys, if those satisfy each of the roots.
func sign[T metadata.Roles](k *Keys, role string, signed *metadata.Metadata[T], roots ...*signedRoot) ([]byte, error) {
	paths, err := k.list(role, false)
	if err != nil {
		return nil, err
	}
	signed.ClearSignatures()
	for _, path := range paths {
		signer, err := k.readPrivate(path)
		if err == nil {
			_, err = signed.Sign(signer)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	// Clients refuse metadata that one key has signed twice, as a copy of its file would.
	slices.SortFunc(signed.Signatures, func(a, b metadata.Signature) int { return strings.Compare(a.KeyID, b.KeyID) })
	signed.Signatures = slices.CompactFunc(signed.Signatures, func(a, b metadata.Signature) bool { return a.KeyID == b.KeyID })
	for _, root := range roots {
		if err := root.VerifyDelegate(role, signed); err != nil {
			return nil, fmt.Errorf("%s lacks private keys that root %d asks for: %w", filepath.Join(k.Dir, role), root.Signed.Version, err)
		}
	}
	return signed.ToBytes(true)
}
