package objects

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// S3 says where a bucket is.
type S3 struct {
	Endpoint      string `toml:"endpoint"`
	Bucket        string `toml:"bucket"`
	Region        string `toml:"region"`
	AccessKey     string `toml:"access_key"`
	SecretKey     string `toml:"secret_key"`
	SecretKeyFile string `toml:"secret_key_file"`
}

// Bucket is a store in an S3-compatible bucket, which must exist.
type Bucket struct {
	client       minio.Core
	name, prefix string
}

// Open returns the store whose objects are under prefix. It makes no request.
func (s S3) Open(prefix string) (*Bucket, error) {
	endpoint, err := url.Parse(s.Endpoint)
	if err != nil || endpoint.Host == "" || strings.Trim(endpoint.Path, "/") != "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, fmt.Errorf("the endpoint %q is not a URL with no path, such as https://s3.example.com", s.Endpoint)
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(s.AccessKey, s.SecretKey, ""), Secure: endpoint.Scheme == "https", Region: s.Region, MaxRetries: 3,
	})
	if err != nil {
		return nil, err
	}
	return &Bucket{client: *client, name: s.Bucket, prefix: prefix + "/"}, nil
}

// Put implements [Store]. It sends no checksum, since every object is read back and authenticated.
func (b *Bucket) Put(ctx context.Context, name string, data []byte) error {
	_, err := b.client.PutObject(ctx, b.name, b.prefix+name, bytes.NewReader(data), int64(len(data)), "", "", minio.PutObjectOptions{DisableContentSha256: true})
	return err
}

func (b *Bucket) open(ctx context.Context, name string) (object io.ReadCloser, size int64, err error) {
	object, info, _, err := b.client.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		err = ErrMissing
	}
	return object, info.Size, err
}

// Get implements [Store].
func (b *Bucket) Get(ctx context.Context, name string, into []byte) error {
	object, size, err := b.open(ctx, name)
	if err != nil {
		return err
	}
	defer object.Close()
	return fill(into, object, size)
}

// Read implements [Store].
func (b *Bucket) Read(ctx context.Context, name string) ([]byte, error) {
	object, _, err := b.open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(object)
}

// Delete implements [Store].
func (b *Bucket) Delete(ctx context.Context, name string) error {
	return b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
}

// Each implements [Store].
func (b *Bucket) Each(ctx context.Context, visit func(string, time.Time) error) error {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix, Recursive: true}) {
		if object.Err != nil {
			return object.Err
		}
		if err := visit(strings.TrimPrefix(object.Key, b.prefix), object.LastModified); err != nil {
			return err
		}
	}
	return ctx.Err()
}
