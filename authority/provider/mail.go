package provider

import (
	"encoding/base64"
	"mime"
	"slices"
	"strings"
)

// Mail makes the placeholder {mail}: an RFC 5322 message, in base64url.
type Mail struct {
	To      string `toml:"to"`
	Subject string `toml:"subject"`
	Text    string `toml:"text"`
}

func (f filler) mail(m *Mail) string {
	subject := mime.QEncoding.Encode("utf-8", strings.Join(f.texts(m.Subject), ""))
	lines := []string{
		"To: " + strings.Join(f.texts(m.To), ",\r\n "),
		"Subject: " + strings.ReplaceAll(subject, "?= =?", "?=\r\n =?"),
		"Message-ID: <" + f.mark + "@parley.invalid>",
		"MIME-Version: 1.0", "Content-Type: text/plain; charset=utf-8", "Content-Transfer-Encoding: base64", "",
	}
	const lineBytes = 57 // which make 76 characters
	for line := range slices.Chunk([]byte(strings.Join(f.texts(m.Text), "")), lineBytes) {
		lines = append(lines, base64.StdEncoding.EncodeToString(line))
	}
	return base64.URLEncoding.EncodeToString([]byte(strings.Join(lines, "\r\n") + "\r\n"))
}
