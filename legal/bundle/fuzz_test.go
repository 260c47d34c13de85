package bundle

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/csv"
	"io"
	"mime"
	"net/mail"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"parley/spec"
)

func FuzzAZipHasTheFilesThatOthersSee(f *testing.F) {
	var file bytes.Buffer
	writer := zip.NewWriter(&file)
	for _, name := range []string{ManifestFile, SignatureFile, "evidence/1.jsonl"} {
		w, err := writer.Create(name)
		require.NoError(f, err)
		_, _ = io.WriteString(w, `{"version":1}`)
	}
	require.NoError(f, writer.Close())
	f.Add(file.Bytes())
	const nameLengthAt = 26
	f.Add(slices.Concat(file.Bytes()[:nameLengthAt], []byte{0xff, 0xff}, file.Bytes()[nameLengthAt+2:]))
	f.Fuzz(func(t *testing.T, file []byte) {
		_, err := Verify(t.Context(), bytes.NewReader(file), int64(len(file)), "")
		require.Error(t, err, "nobody signed it")
		ours, err := openArchive(bytes.NewReader(file), int64(len(file)))
		theirs, theirErr := zip.NewReader(bytes.NewReader(file), int64(len(file)))
		if err != nil || theirErr != nil {
			return
		}
		for _, other := range slices.DeleteFunc(theirs.File, func(f *zip.File) bool { return strings.HasSuffix(f.Name, "/") }) {
			require.Contains(t, ours.files, other.Name)
			require.Equal(t, other.CRC32, ours.files[other.Name].CRC32)
		}
	})
}

func written(t *testing.T, write func(*bufio.Writer) error) string {
	var text strings.Builder
	w := bufio.NewWriter(&text)
	require.NoError(t, write(w))
	require.NoError(t, w.Flush())
	return text.String()
}

func FuzzEvidenceReadsBack(f *testing.F) {
	var seed bytes.Buffer
	w := bufio.NewWriter(&seed)
	require.NoError(f, (&Document{Room: "r", People: map[spec.PersonID]Person{"p": {Name: "Änn"}}, Entries: []Entry{{Seq: 1, Payload: []byte("{}")}, {Seq: 2, Omitted: NotVisible}}}).Encode(w))
	require.NoError(f, w.Flush())
	f.Add(seed.String())
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := decodeDocument(strings.NewReader(text)); err == nil {
			text = written(t, d.Encode)
			again, err := decodeDocument(strings.NewReader(text))
			require.NoError(t, err)
			require.Equal(t, text, written(t, again.Encode))
		}
	})
}

// A partner's server chooses the names, and its people the content.
func FuzzTextStaysTextInEveryFormat(f *testing.F) {
	f.Add("Änn =?utf-8?q?x?=", `{"body": "<b>\r\nBcc: x", "files": [{"name": "ä\".txt"}]}`)
	f.Add("þ\x14;=1\n", `{"emoji": "👍"}`)
	f.Fuzz(func(t *testing.T, name, content string) {
		if !utf8.ValidString(name) {
			return
		}
		for _, format := range []spec.ExportFormat{spec.FormatRSMF, spec.FormatEML, spec.FormatDAT, spec.FormatJSONL} {
			d := &Document{Room: "r", People: map[spec.PersonID]Person{"p": {Address: "ann@a.test", Name: name}}}
			for i, kind := range []spec.EventType{spec.Message, spec.MessageEdit, spec.ReactionAdd, spec.RoomUpdate} {
				envelope := &spec.Envelope{Class: spec.Managed, Type: kind, TimeMS: 1, Actor: spec.Actor{Person: "p"}, Refs: spec.Refs{Target: "e"}}
				d.Entries = append(d.Entries, Entry{Seq: int64(i + 1), ID: spec.EventID("e" + strings.Repeat("e", i)), Payload: []byte(content), Parsed: envelope})
			}
			scope := &Scope{Export: "x_abcdef", Domain: "a.test", Format: format, RequestedAt: time.Unix(1, 0), Rooms: []Room{{RoomLabel: spec.RoomLabel{RoomID: "r", Name: name}}}}
			sink := func(file string, write func(*bufio.Writer) error) error {
				checkRendering(t, file, written(t, write), name)
				return nil
			}
			if summary, err := scope.Render(scope.DocumentID(1), 0, d, nil, sink); err == nil {
				require.NoError(t, scope.RenderIndexes([]Summary{summary}, nil, sink))
			}
		}
	})
}

func checkRendering(t *testing.T, file, text, sender string) {
	switch file[strings.LastIndex(file, ".")+1:] {
	case "eml", "rsmf":
		message, err := mail.ReadMessage(strings.NewReader(text))
		require.NoError(t, err)
		require.Empty(t, message.Header["Bcc"])
		shown, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("From"))
		require.NoError(t, err)
		require.Contains(t, shown, oneLine(sender))
	case "csv":
		records, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(text, byteOrderMark))).ReadAll()
		require.NoError(t, err)
		for _, cell := range slices.Concat(records...) {
			require.NotRegexp(t, `^\s*[=+@-]`, cell)
		}
	case "dat":
		headings, _, _ := strings.Cut(text, "\n")
		for line := range strings.Lines(text) {
			require.Equal(t, strings.Count(headings, "\x14"), strings.Count(line, "\x14"))
		}
	case "html":
		require.NotContains(t, text, "<b>\r")
	}
}
