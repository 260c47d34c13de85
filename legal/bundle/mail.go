package bundle

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"parley/spec"
)

// The MIME here is written by hand because its bytes must never change with a
// library's, and because package mime leaves text that looks like an encoded
// word as it is, for a reader to decode.

// boundary cannot occur in a part, since every part is base64.
const boundary = "=_parley_part"

var (
	plainWords   = spec.Pattern(`^[A-Za-z0-9]+(,? [A-Za-z0-9-]+)*$`)
	plainAddress = spec.Pattern(`^[\w+/-]+(\.[\w+/-]+)*@[A-Za-z0-9.-]+$`)
	plainType    = spec.Pattern(`^(application|audio|font|image|text|video)/[\w.+-]+$`)
)

// pieces cuts text between characters, so that each piece fits on a header's line.
func pieces(text string) (cut []string) {
	const bytesPerPiece = 45 // which makes an encoded word of 72 characters
	for text != "" {
		n := min(len(text), bytesPerPiece)
		for n < len(text) && n > 1 && !utf8.RuneStart(text[n]) {
			n--
		}
		cut, text = append(cut, text[:n]), text[n:]
	}
	return cut
}

// encodeWords returns text for a header, in which it stays text.
func encodeWords(text string) string {
	words := pieces(text)
	for i, piece := range words {
		words[i] = "=?utf-8?b?" + base64.StdEncoding.EncodeToString([]byte(piece)) + "?="
	}
	return strings.Join(words, "\r\n ")
}

func (p Person) mailbox() string {
	address := "unknown@parley.invalid"
	for _, known := range []string{p.Address, p.Email} {
		if plainAddress().MatchString(known) {
			address = known
		}
	}
	if plainWords().MatchString(p.Name) {
		return `"` + p.Name + `" <` + address + ">"
	}
	return encodeWords(oneLine(p.Name)) + " <" + address + ">"
}

// startMail writes a message's headers, and the transcript as its body.
func (p *page) startMail(w *bufio.Writer, extraHeaders string) error {
	var from Person
	if len(p.events) > 0 {
		from = p.events[0].Sender
	}
	to := make([]string, len(p.Participants))
	for i, person := range p.Participants {
		to[i] = person.mailbox()
	}
	subject := p.scope.title(&p.Summary)
	if !plainWords().MatchString(subject) {
		subject = encodeWords(oneLine(subject))
	}
	fmt.Fprintf(w, "%sFrom: %s\r\nTo: %s\r\nSubject: %s\r\nDate: %s\r\nMessage-ID: <%s@%s>\r\nX-Parley-Room: %s\r\n"+
		"MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=%q\r\n",
		extraHeaders, from.mailbox(), cmp.Or(strings.Join(to, ",\r\n "), "undisclosed-recipients:;"), subject,
		p.scope.when(cmp.Or(p.FirstMS, p.scope.RequestedAt.UnixMilli()), time.RFC1123Z), p.ID, p.scope.Domain, p.room.RoomID, boundary)
	return writePart(w, "Content-Type: text/plain; charset=utf-8", p.writeTranscript)
}

func writePart(w *bufio.Writer, headers string, write func(*bufio.Writer) error) error {
	fmt.Fprintf(w, "\r\n--%s\r\n%s\r\nContent-Transfer-Encoding: base64\r\n\r\n", boundary, headers)
	encoder := base64.NewEncoder(base64.StdEncoding, &lineWrapper{to: w})
	body := bufio.NewWriter(encoder)
	return cmp.Or(write(body), body.Flush(), encoder.Close())
}

func endMail(w *bufio.Writer) error {
	_, err := w.WriteString("\r\n--" + boundary + "--\r\n")
	return err
}

// lineWrapper breaks base64 into the lines that MIME asks for.
type lineWrapper struct {
	to     io.Writer
	column int
}

var lineEnd = []byte("\r\n")

func (l *lineWrapper) Write(data []byte) (written int, err error) {
	const width = 76
	for err == nil && written < len(data) {
		if l.column == width {
			l.column = 0
			_, err = l.to.Write(lineEnd)
			continue
		}
		var n int
		n, err = l.to.Write(data[written:min(len(data), written+width-l.column)])
		written, l.column = written+n, l.column+n
	}
	return written, err
}

func (p *page) writeEML(w *bufio.Writer) error {
	err := p.startMail(w, "")
	for i := 0; err == nil && i < len(p.Files); i++ {
		file := &p.Files[i]
		mediaType, name := "application/octet-stream", oneLine(file.Name)
		if file.Quarantined {
			name += ".quarantined"
		} else if plainType().MatchString(file.MediaType) {
			mediaType = file.MediaType
		}
		headers := []string{"Content-Type: " + mediaType + "\r\nContent-Disposition: attachment"}
		charset := "utf-8''" // RFC 2231 names it only in the first piece.
		for n, piece := range pieces(name) {
			headers, charset = append(headers, fmt.Sprintf("filename*%d*=%s%s", n, charset, strings.ReplaceAll(url.QueryEscape(piece), "+", "%20"))), ""
		}
		err = writePart(w, strings.Join(headers, ";\r\n "), func(w *bufio.Writer) error { return p.open.CopyTo(w, file) })
	}
	return cmp.Or(err, endMail(w))
}
