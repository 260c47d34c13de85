package ipc

import (
	"bufio"
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/spec"
)

func FuzzFramesReadBack(f *testing.F) {
	f.Add([]byte("{\"nonce\": \"n\", \"counter\": 1, \"operation\": \"send\", \"input\": {\"body\": \"a\\nb\"}}\r\n{}\n{"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		frames := bufio.NewReaderSize(bytes.NewReader(stream), 16)
		for line := range bytes.Lines(stream) {
			frame, err := readFrame(frames)
			if len(line) > MaxFrameBytes || !bytes.HasSuffix(line, []byte("\n")) {
				require.Error(t, err)
				return
			}
			require.Equal(t, line, frame)
			var asked request
			var written bytes.Buffer
			if err := spec.Decode(frame, &asked); err != nil {
				require.NoError(t, writeFrame(io.Discard, failure(err)))
			} else if writeFrame(&written, asked) == nil {
				require.Equal(t, 1, bytes.Count(written.Bytes(), []byte("\n")))
				require.NoError(t, spec.Decode(written.Bytes(), &asked))
			}
		}
	})
}
