package manual_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
)

func TestTheServerAcceptsEverySettingAndPolicy(t *testing.T) {
	t.Parallel()
	certificate, key, _ := rig.MustSelfSign(t, "chat.example.com")
	// The files that the examples name.
	files := map[string]string{
		"chain.pem": certificate, "key.pem": key,
		"local.cedar":  `@id("local") forbid (principal, action == Action::"legal.fill_vacancy", resource);`,
		"database.url": "postgres://parley@db.example.com/parley",
		"oidc.secret":  "secret", "s3.secret": "secret", "gmail.secret": "secret",
		"crm.toml": rig.Run(t, rig.Command(t.Context(), "provider", "template")).Stdout,
	}
	folder := t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(folder, name)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	for name, text := range files {
		write(name, text)
	}
	checkPages(t, func(p page) (faults []string) {
		for _, b := range p.blocks {
			args := []string{"check", "--data", folder}
			switch b.language {
			case "toml":
				args = append(args, "--config", write("example.toml", b.text))
			case "cedar":
				args = append(args, write("example.cedar", b.text))
			default:
				continue
			}
			if result := rig.Run(t, rig.Command(t.Context(), args...)); result.Code != 0 {
				faults = append(faults, result.Stderr+b.text)
			}
		}
		return faults
	},
		fence("toml", "[files]\nnonesuch = 1"),
		fence("cedar", `@id("planted") forbid (principal, action == Action::"nonesuch", resource);`))
}
