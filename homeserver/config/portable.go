package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"parley/homeserver/api"
	"parley/internal/policy"
)

// PortableVersion is the version of an exported configuration's format.
const PortableVersion = 1

// portable is a server's settings without their secrets, and the policies and profiles that they name.
type portable struct {
	Version  int               `toml:"version"`
	Secrets  []string          `toml:"secrets" comment:"These were left out. Write each into its file, beside parley.toml."`
	Settings map[string]any    `toml:"settings"`
	Files    map[string]string `toml:"files,multiline"`
}

var secretKey = regexp.MustCompile(`^database$|secret|token|password|credential`)

// Export returns the settings that c was loaded from, fit for a repository or another machine.
// Each secret becomes the name of a file that is to hold it, and comments are left out.
func (c *Config) Export() ([]byte, error) {
	p := portable{Version: PortableVersion, Settings: map[string]any{}, Files: map[string]string{}}
	text, err := ReadText(c.File)
	if err = errors.Join(err, toml.Unmarshal([]byte(text), &p.Settings)); err != nil {
		return nil, err
	}
	if err := p.redact(p.Settings, ""); err != nil {
		return nil, err
	}
	var policies []string
	for i, file := range c.PolicyFiles {
		policies = append(policies, fmt.Sprintf("policies/%d-%s", i+1, filepath.Base(file)))
		if err := p.enclose(policies[i], file); err != nil {
			return nil, err
		}
		p.Settings["policy_files"] = policies
	}
	for name, provider := range c.Providers {
		if file, enclosed := provider.Profile, path.Join("providers", name+".toml"); isProfileFile(file) {
			resolve(filepath.Dir(c.File), &file)
			if err := p.enclose(enclosed, file); err != nil {
				return nil, err
			}
			p.Settings["providers"].(map[string]any)[name].(map[string]any)["profile"] = enclosed
		}
	}
	return toml.Marshal(p)
}

func (p *portable) enclose(name, file string) (err error) {
	p.Files[name], err = ReadText(file)
	return err
}

func (p *portable) redact(table map[string]any, prefix string) error {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		switch value := table[key].(type) {
		case map[string]any:
			if err := p.redact(value, prefix+key+"."); err != nil {
				return err
			}
		case string:
			if name := strings.ToLower(key); secretKey.MatchString(name) && !strings.HasSuffix(name, "_file") {
				if delete(table, key); value != "" {
					table[name+"_file"] = "secrets/" + prefix + name
					p.Secrets = append(p.Secrets, "secrets/"+prefix+name)
				}
			} else if address, err := url.Parse(value); err == nil && address.User != nil {
				return fmt.Errorf("%s%s has a user or password in its URL, which an export must not carry", prefix, key)
			}
		}
	}
	return nil
}

// Import checks an exported configuration, and writes it to a folder that has none. It returns the secrets' files, which are still to be written.
func Import(file, folder string) (secrets []string, err error) {
	p, settings, err := readPortable(file)
	if err != nil {
		return nil, err
	}
	p.Files[FileName] = settings
	for name := range p.Files {
		if _, err := os.Lstat(filepath.Join(folder, name)); !errors.Is(err, fs.ErrNotExist) {
			return nil, errors.Join(fmt.Errorf("%s exists already, and an import overwrites nothing", filepath.Join(folder, name)), err)
		}
	}
	if err := os.MkdirAll(filepath.Join(folder, "secrets"), 0o700); err != nil {
		return nil, err
	}
	for name, text := range p.Files {
		target := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.WriteFile(target, []byte(text), 0o600)); err != nil {
			return nil, err
		}
	}
	return p.Secrets, nil
}

var enclosedName = regexp.MustCompile(`^(policies|providers)/[^/\\.][^/\\]*$`)

func readPortable(file string) (p portable, settings string, err error) {
	text, err := ReadText(file)
	if err != nil {
		return p, "", err
	}
	p.Files = map[string]string{}
	err = toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&p)
	switch {
	case p.Version > PortableVersion:
		return p, "", fmt.Errorf("%s has version %d, and this release knows %d: run a newer release", file, p.Version, PortableVersion)
	case err != nil:
		return p, "", locate(file, err)
	case p.Version < 1:
		return p, "", fmt.Errorf("%s has no version, so 'parley config export' did not write it", file)
	}
	encoded, err := toml.Marshal(p.Settings)
	if err != nil {
		return p, "", err
	}
	c, err := decode(FileName, string(encoded), api.DefaultRates)
	if err != nil {
		return p, "", fmt.Errorf("the settings in %s: %w", file, err)
	}
	var policies []policy.File
	for _, name := range c.PolicyFiles {
		if strings.TrimSpace(p.Files[name]) == "" {
			return p, "", fmt.Errorf("%s lacks the policies %q, which its settings name", file, name)
		}
		policies = append(policies, policy.File{Name: name, Text: p.Files[name]})
	}
	for _, provider := range c.Providers {
		if name := provider.Profile; isProfileFile(name) {
			if _, enclosed := p.Files[name]; !enclosed {
				return p, "", fmt.Errorf("%s lacks the profile %q, which its settings name", file, name)
			} else if _, err := parseProfile(name, p.Files[name]); err != nil {
				return p, "", err
			}
		}
	}
	for name := range p.Files {
		if !enclosedName.MatchString(name) {
			return p, "", fmt.Errorf("%s has a file %q, which is not directly in policies/ or providers/", file, name)
		}
	}
	_, err = policy.Load(c.Domain, policies...)
	return p, string(encoded), errors.Join(err, c.check())
}
