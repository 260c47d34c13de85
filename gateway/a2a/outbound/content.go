package outbound

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"

	"parley/clients/sdk"
	"parley/gateway/egress"
	"parley/spec"
)

const (
	fileTimeout = 2 * time.Minute
	// excerptBytes is how much of a text that is too long for a message is shown beside its file.
	excerptBytes = 4 << 10
)

// content is what a message or an artifact says, however it was cut into chunks.
type content struct {
	text  string
	files []file
}

type file struct {
	spec.WholeFile
	url string
}

func contentOf(parts a2a.ContentParts, separator string) (c content) {
	var texts []string
	for _, part := range parts {
		if part == nil {
			continue
		}
		f := file{WholeFile: spec.WholeFile{Name: part.Filename, MediaType: part.MediaType}}
		switch value := part.Content.(type) {
		case a2a.Text:
			texts = append(texts, string(value))
		case a2a.Data: // On one line, no backtick in it can end the block.
			line, _ := json.Marshal(value.Value, json.Deterministic(true))
			texts = append(texts, "\n```json\n"+string(line)+"\n```\n")
		case a2a.URL:
			f.url = string(value)
			c.files = append(c.files, f)
		case a2a.Raw:
			if last := len(c.files) - 1; last >= 0 && separator == "" && f.Name != "" && c.files[last].Name == f.Name && c.files[last].url == "" {
				c.files[last].Data = append(c.files[last].Data, value...)
			} else {
				f.Data = slices.Clip(value)
				c.files = append(c.files, f)
			}
		}
	}
	if c.text = strings.ToValidUTF8(strings.Join(texts, separator), "\uFFFD"); strings.TrimSpace(c.text) == "" {
		c.text = ""
	}
	return c
}

func (c content) empty() bool { return c.text == "" && len(c.files) == 0 }

// key is the same for the same content, whether it came by stream or by GetTask.
func (c content) key(ids ...string) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q", ids, c.text)
	for _, f := range c.files {
		address, _, _ := strings.Cut(f.url, "?") // A signed URL is signed anew each time.
		fmt.Fprintf(sum, " %q %q %x", f.Name, address, sha256.Sum256(f.Data))
	}
	return spec.Hash(sum.Sum(nil)).String()
}

// say hands in the files, and then the report that encloses them. The room is told of any that could not be had.
func (c *call) say(ctx context.Context, r spec.CallReport, said content) {
	var missing []string
	if len(said.files) > spec.MaxAnswerFiles {
		missing = append(missing, fmt.Sprintf("files past the first %d were left out", spec.MaxAnswerFiles))
		said.files = said.files[:spec.MaxAnswerFiles]
	}
	if r.Body = said.text; len(r.Body) > spec.MaxBodyBytes {
		r.Body = strings.ToValidUTF8(r.Body[:excerptBytes], "") + "…"
		said.files = append(said.files, file{WholeFile: spec.WholeFile{Name: "answer.md", MediaType: "text/markdown", Data: []byte(said.text)}})
	}
	for i, f := range said.files {
		key := rand.Text()
		if err := c.handIn(ctx, key, f); err != nil {
			missing = append(missing, fmt.Sprintf("file %d was left out because %s", i+1, explain(err)))
		} else {
			r.Files = append(r.Files, key)
		}
	}
	if len(missing) > 0 {
		r.Detail = strings.Join(missing, "; ")
	}
	c.report(ctx, r)
}

func (c *call) handIn(ctx context.Context, key string, f file) error {
	if err := c.transfers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.transfers.Release(1)
	if f.url != "" {
		credential, err := c.conn.credential()
		if err != nil {
			return err
		}
		options := egress.Options{MaxBytes: spec.MaxAnswerFileBytes, Timeout: fileTimeout, Credential: credential}
		if f.Data, _, err = c.fetch(ctx, f.url, options, slices.Concat([]string{c.conn.agent.Endpoint}, c.conn.agent.FileOrigins)...); err != nil {
			return err
		}
	}
	if len(f.Data) > spec.MaxAnswerFileBytes {
		return &http.MaxBytesError{}
	}
	target := strings.NewReplacer("{id}", c.ID, "{key}", key).Replace(spec.PutAnswerFile.Path) + "?" + f.labels().Encode()
	for {
		response, err := c.core.Stream(ctx, spec.PutAnswerFile.Method, target, nil, bytes.NewReader(f.Data))
		if err == nil {
			return response.Body.Close()
		} else if refusal, ok := errors.AsType[*spec.Error](err); ok && !sdk.Temporary(err) {
			return faultf("this server did not take it (%s)", refusal.Code)
		} else if err := sdk.Sleep(ctx, failurePause); err != nil {
			return err
		}
	}
}

// labels returns a name and a type that the core takes, whatever the outsider gave.
func (f file) labels() url.Values {
	address, _, _ := strings.Cut(f.url, "?")
	manifest := spec.FileManifest{SHA256: strings.Repeat("0", 64), Name: path.Base(strings.ReplaceAll(cmp.Or(f.Name, address), `\`, "/"))}
	if manifest.Check(spec.Managed) != nil {
		manifest.Name = "file"
	}
	if manifest.MediaType, _, _ = mime.ParseMediaType(f.MediaType); manifest.Check(spec.Managed) != nil {
		manifest.MediaType = ""
	}
	return url.Values{"name": {manifest.Name}, "media_type": {manifest.MediaType}}
}
