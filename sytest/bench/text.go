package main

import (
	"math/rand/v2"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	vocabularyWords = 8000
	corpusBytes     = 8 << 20
)

// script is how the words of a corpus are spelt.
type script struct {
	first, last       rune
	shortest, longest int
	after             string // each word
}

var (
	latin  = script{'a', 'z', 3, 9, " "}
	arabic = script{'ا', 'غ', 3, 7, " "}
	han    = script{'一', '一' + 3000, 1, 3, ""}
	emoji  = script{'😀', '🙏', 1, 1, ""}
)

// corpus is one long text, so that a body is a slice of it and costs nothing to make or keep.
type corpus struct {
	text   string
	starts []int32 // of its words
}

func (s script) corpus() corpus {
	random := rand.New(rand.NewPCG(1, 1))
	vocabulary := make([]string, vocabularyWords)
	for i := range vocabulary {
		word := make([]rune, s.shortest+random.IntN(s.longest-s.shortest+1))
		for j := range word {
			word[j] = s.first + rune(random.IntN(int(s.last-s.first+1)))
		}
		vocabulary[i] = string(word) + s.after
	}
	rank := rand.NewZipf(random, 1.05, 2.7, vocabularyWords-1)
	var text strings.Builder
	var starts []int32
	for text.Len() < corpusBytes {
		starts = append(starts, int32(text.Len()))
		text.WriteString(vocabulary[rank.Uint64()])
	}
	return corpus{text.String(), starts}
}

// body returns so many bytes from the start of a word, less any part of a character.
func (c corpus) body(bytes int) string {
	text := c.text[pick(c.starts[:len(c.starts)/2]):]
	for !utf8.RuneStart(text[bytes]) {
		bytes--
	}
	return text[:bytes]
}

func (c corpus) word() string {
	i := rand.IntN(len(c.starts) / 2)
	return strings.TrimSpace(c.text[c.starts[i]:c.starts[i+1]])
}

var usualCorpus = sync.OnceValue(latin.corpus)

func randomText(bytes int) string { return usualCorpus().body(bytes) }
func randomWord() string          { return usualCorpus().word() }
