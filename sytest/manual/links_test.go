package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	link        = regexp.MustCompile(`\]\(([^):]+)\)`) // With a colon, it leads outside.
	heading     = regexp.MustCompile(`(?m)^#+ (.+)`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// anchors names a page's headings as GitHub does.
func anchors(p page) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkResolves(t *testing.T) {
	t.Parallel()
	headings := map[string][]string{}
	for _, p := range readPages(t) {
		headings[p.path] = anchors(p)
	}
	checkPages(t, func(p page) (faults []string) {
		for _, match := range link.FindAllStringSubmatch(p.prose, -1) {
			name, anchor, _ := strings.Cut(match[1], "#")
			path := p.path
			if name != "" {
				path = filepath.Join(filepath.Dir(p.path), name)
			}
			if _, err := os.Stat(path); err != nil || anchor != "" && !slices.Contains(headings[path], anchor) {
				faults = append(faults, "nothing is at "+match[1])
			}
		}
		return faults
	}, "[a](docs/nowhere.md)", "[a](docs/cli.md#nowhere)", "[a](#nowhere)")
}

func TestTheReadmeLeadsToEveryPage(t *testing.T) {
	t.Parallel()
	pages := readPages(t)
	readme := pages[slices.IndexFunc(pages, func(p page) bool { return filepath.Base(p.path) == "README.md" })]
	for _, p := range pages {
		if name := strings.TrimPrefix(p.path, root+"/"); p.path != readme.path {
			assert.True(t, strings.Contains(readme.prose, "("+name+")"), "the README has no link to %s", name)
		}
	}
}
