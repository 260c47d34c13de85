package spec

import (
	"regexp"
	"sync"
)

// Pattern returns a regular expression that is compiled at its first use. One with a counted
// repetition or a Unicode class takes tens of kilobytes, which every process would otherwise hold.
func Pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
