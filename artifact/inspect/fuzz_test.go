package inspect

import (
	"compress/gzip"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"parley/spec"
)

func FuzzPackingAFileHidesNothing(f *testing.F) {
	for _, content := range []string{"text " + token, exe, png + zipOf("a", "b"), tarOf("../a", privateKey), through(gzip.NewWriter, elf), ole} {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		scan := File(spec.FileManifest{Name: "a"}, io.NewSectionReader(strings.NewReader(content), 0, int64(len(content))))
		packed := kindsIn("a.zip", zipOf("a", content))
		appended := strings.Contains(content, "PK\x05\x06") && !strings.HasPrefix(content, "PK") // which is looked for only at the top
		for _, finding := range scan.Findings {
			require.True(t, utf8.ValidString(finding.Detail) && len(finding.Detail) <= 2*maxDetailBytes, finding.Detail)
			if !appended && (finding.Kind == spec.FoundSecret || finding.Kind == spec.FoundExecutable) {
				require.NotEmpty(t, packed, finding.Detail)
			}
		}
	})
}
