package rig

import (
	"net/http"
	"regexp"
	"testing"
)

var metricsURL = regexp.MustCompile(`"serving metrics","url":"([^"]+)"`)

// MustScrape returns the metrics of a server that has metrics_listen, and has not been restarted.
func (s *Server) MustScrape(t testing.TB) string {
	t.Helper()
	Eventually(t, "the metrics' address", func() bool { return metricsURL.MatchString(s.Log()) })
	response := MustGet(t, metricsURL.FindStringSubmatch(s.Log())[1])
	if response.Status != http.StatusOK {
		t.Fatalf("the scrape ended with %d: %s", response.Status, response.Body)
	}
	return response.Body
}
