// Package seaweed gives a test a bucket on SeaweedFS, which is a real S3 server.
package seaweed

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
)

// Bucket is the bucket's name.
const Bucket = "parley"

// Settings returns the part of parley.toml that names the bucket, on the server at an address.
func Settings(address string) string {
	return fmt.Sprintf("[files.s3]\nendpoint = 'http://%s'\nbucket = %q\naccess_key = 'test'\nsecret_key = 'test-secret'\n", address, Bucket)
}

// MustStart returns a client of a new server, whose bucket is empty.
func MustStart(t *testing.T) *minio.Client {
	dir, endpoint := t.TempDir(), rig.FreeAddress()
	identities := filepath.Join(dir, "s3.json")
	require.NoError(t, os.WriteFile(identities, []byte(`{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": "test", "secretKey": "test-secret"}]}]}`), 0o600))
	portOf := func(address string) string {
		_, port, _ := net.SplitHostPort(address)
		return port
	}
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-s3", "-s3.config=" + identities, "-s3.port=" + portOf(endpoint), "-s3.port.iceberg=0",
		"-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-master.peers=none", "-volume.max=100", "-volume.minFreeSpace=0",
	}
	for flag := range strings.FieldsSeq("master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc") {
		args = append(args, "-"+flag+"="+portOf(rig.FreeAddress()))
	}
	rig.MustStartTool(t, "weed", args...)
	client, err := minio.New(endpoint, &minio.Options{Creds: credentials.NewStaticV4("test", "test-secret", ""), MaxRetries: 1})
	require.NoError(t, err)
	rig.Eventually(t, "SeaweedFS takes an object", func() bool {
		_ = client.MakeBucket(t.Context(), Bucket, minio.MakeBucketOptions{}) // It may exist by now.
		_, err := client.PutObject(t.Context(), Bucket, "probe", strings.NewReader("probe"), int64(len("probe")), minio.PutObjectOptions{})
		return err == nil
	})
	require.NoError(t, client.RemoveObject(t.Context(), Bucket, "probe", minio.RemoveObjectOptions{}))
	return client
}
