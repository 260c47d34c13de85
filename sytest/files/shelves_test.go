package files_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
	"parley/sytest/seaweed"
)

// shelf is a server's object store, as its operator can reach it.
type shelf interface {
	// paths maps each object's name to where it is.
	paths(t *testing.T) map[string]string
	read(t *testing.T, path string) []byte
	write(t *testing.T, path string, data []byte)
	remove(t *testing.T, path string)
}

type folder string

func folderOf(s *rig.Server) folder { return folder(filepath.Join(s.DataDir, "files")) }

func (f folder) paths(*testing.T) map[string]string {
	paths := map[string]string{}
	_ = filepath.WalkDir(string(f), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths[entry.Name()] = path
		}
		return nil
	})
	return paths
}

func (folder) read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func (folder) write(t *testing.T, path string, data []byte) {
	require.NoError(t, os.WriteFile(path, data, 0o600))
}

func (folder) remove(t *testing.T, path string) { require.NoError(t, os.Remove(path)) }

func mustLoseObjects(t *testing.T, store shelf, names []string) {
	t.Helper()
	require.NotEmpty(t, names)
	rig.Eventually(t, "the objects are deleted", func() bool {
		left := store.paths(t)
		return !slices.ContainsFunc(names, func(name string) bool { return left[name] != "" })
	})
}

type bucket struct{ *minio.Client }

func (b bucket) paths(t *testing.T) map[string]string {
	paths := map[string]string{}
	for object := range b.ListObjectsIter(t.Context(), seaweed.Bucket, minio.ListObjectsOptions{Recursive: true}) {
		require.NoError(t, object.Err)
		paths[filepath.Base(object.Key)] = object.Key
	}
	return paths
}

func (b bucket) read(t *testing.T, path string) []byte {
	object, err := b.GetObject(t.Context(), seaweed.Bucket, path, minio.GetObjectOptions{})
	require.NoError(t, err)
	defer object.Close()
	data, err := io.ReadAll(object)
	require.NoError(t, err)
	return data
}

func (b bucket) write(t *testing.T, path string, data []byte) {
	_, err := b.PutObject(t.Context(), seaweed.Bucket, path, strings.NewReader(string(data)), int64(len(data)), minio.PutObjectOptions{})
	require.NoError(t, err)
}

func (b bucket) remove(t *testing.T, path string) {
	require.NoError(t, b.RemoveObject(t.Context(), seaweed.Bucket, path, minio.RemoveObjectOptions{}))
}

// startSeaweed returns a bucket on a real S3 server, and the settings that name it.
func startSeaweed(t *testing.T) (bucket, string) {
	client := seaweed.MustStart(t)
	return bucket{client}, seaweed.Settings(client.EndpointURL().Host)
}
