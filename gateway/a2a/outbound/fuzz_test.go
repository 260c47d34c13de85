package outbound

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/spec"
)

func FuzzTheCoreTakesWhatIsMadeOfAnyParts(f *testing.F) {
	f.Add([]byte(`[{"text": "a"}, {"data": {"n": "` + "```" + `"}}, {"raw": "AP8=", "filename": "..\\a", "mediaType": "text/x; a=b"}, {"url": "https://a.test/b?c"}, null]`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var parts a2a.ContentParts
		if json.Unmarshal(text, &parts) != nil {
			return
		}
		said := contentOf(parts, "")
		require.True(t, utf8.ValidString(said.text))
		require.Equal(t, said.key(), contentOf(parts, "").key())
		for _, file := range said.files {
			manifest := spec.FileManifest{SHA256: strings.Repeat("0", 64), Name: file.labels().Get("name"), MediaType: file.labels().Get("media_type")}
			require.NoError(t, manifest.Check(spec.Managed))
		}
	})
}

func FuzzACardThatNobodySignedIsRefused(f *testing.F) {
	f.Add([]byte(`{"name": "a", "skills": [{"tags": []}], "capabilities": {"streaming": false}, "signatures": [{"protected": "eyJhbGciOiJub25lIn0", "signature": ""}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		_, err := checkCard(t.Context(), text, []spec.CardKey{{}})
		require.Error(t, err)
	})
}
