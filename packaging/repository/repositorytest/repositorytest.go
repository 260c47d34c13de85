// Package repositorytest makes update repositories for tests.
package repositorytest

import (
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"parley/packaging/repository"
	"parley/supervisor/update"
)

// MustStart returns a new repository. Its root and its targets each need two of the keys a, b and c.
func MustStart(t *testing.T) repository.Repository {
	r := repository.Repository{Dir: t.TempDir(), Keys: &repository.Keys{Dir: t.TempDir()}, Now: time.Now()}
	MustMakeKeys(t, r, "root/a", "root/b", "root/c", "targets/a", "targets/b", "targets/c", "snapshot/a", "timestamp/a")
	require.NoError(t, r.Rotate())
	return r
}

// MustMakeKeys writes new keys as ssh-keygen does, over any of the same names.
func MustMakeKeys(t *testing.T, r repository.Repository, names ...string) {
	for _, name := range names {
		public, private, _ := ed25519.GenerateKey(nil)
		block, err := ssh.MarshalPrivateKey(private, "")
		require.NoError(t, err)
		authorized, err := ssh.NewPublicKey(public)
		require.NoError(t, err)
		path := filepath.Join(r.Keys.Dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
		require.NoError(t, os.WriteFile(path+".pub", ssh.MarshalAuthorizedKey(authorized), 0o600))
	}
}

// Program returns a script that prints a release and then its own arguments.
func Program(release string) string { return "#!/bin/sh\necho " + release + " \"$@\"\n" }

// Publish offers a program as a release for this platform.
func Publish(t *testing.T, r repository.Repository, channel, release, program string) error {
	path := filepath.Join(t.TempDir(), "parley")
	require.NoError(t, os.WriteFile(path, []byte(program), 0o600))
	return r.Publish(channel, release, map[string]string{update.Platform: path})
}

// MustPublish offers a release's [Program].
func MustPublish(t *testing.T, r repository.Repository, channel, release string) {
	require.NoError(t, Publish(t, r, channel, release, Program(release)))
}
