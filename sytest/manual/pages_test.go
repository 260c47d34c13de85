package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
)

const root = "../.."

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

// page is a Markdown file, taken apart into its code blocks and the rest.
type page struct {
	path   string
	prose  string
	blocks []block
}

type block struct {
	walk, file     string // from a comment "test WALK" or "test WALK: FILE" on the line before it
	language, text string
}

var fenced = regexp.MustCompile("(?ms)^(?:<!-- test ([\\w-]+)(?:: (\\S+))? -->\n)? *```(\\w*)\n(.*?)^ *```$")

func parse(path, text string) page {
	p := page{path: path, prose: fenced.ReplaceAllString(text, "")}
	for _, match := range fenced.FindAllStringSubmatch(text, -1) {
		p.blocks = append(p.blocks, block{walk: match[1], file: match[2], language: match[3], text: match[4]})
	}
	return p
}

func readPages(t *testing.T) (pages []page) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			pages = append(pages, parse(path, string(text)))
		}
	}
	return pages
}

// checkPages requires that faults finds one in each planted text, and none in the manual.
func checkPages(t *testing.T, faults func(page) []string, planted ...string) {
	t.Helper()
	for _, text := range planted {
		require.Len(t, faults(parse(filepath.Join(root, "README.md"), text)), 1, "planted:\n%s", text)
	}
	for _, p := range readPages(t) {
		for _, fault := range faults(p) {
			t.Errorf("%s: %s", strings.TrimPrefix(p.path, root+"/"), fault)
		}
	}
}

func fence(language, text string) string { return "```" + language + "\n" + text + "\n```\n" }
