package inbound

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
)

func FuzzARequestIsAdmittedOrRefusedInJSON(f *testing.F) {
	f.Add([]byte(`{"id": 1, "method": "SendMessage", "params": {"message": {"parts": [{"data": {"n": 12345678901234567890}}]}}}`), "", "1.0.1", "application/json; charset=utf-8")
	f.Add([]byte(nil), "status=TASK_STATE_WORKING&A2A-Version=1.0", "", "")
	f.Fuzz(func(t *testing.T, body []byte, query, version, mediaType string) {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", bytes.NewReader(body[:min(len(body), smallRequestBytes-1)]))
		r.URL.RawQuery, r.Header = query, http.Header{"Content-Type": {mediaType}}
		r.Header.Set(a2a.SvcParamVersion, version)
		c, w := &call{rpcID: jsontext.Value("null")}, httptest.NewRecorder()
		if err := new(Server).check(r, c); err != nil {
			refusalOf(err).write(w, c.rpcID)
			require.True(t, jsontext.Value(w.Body.Bytes()).IsValid(), w.Body.String())
			return
		}
		require.True(t, len(c.body) == 0 || jsontext.Value(c.body).IsValid())
		for _, part := range c.writtenParts() {
			require.Contains(t, string(body), string(part.Data))
		}
	})
}
