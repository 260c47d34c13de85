package main

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"io"
	"os"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// writeSBOM takes the Go modules from what the linker recorded in the program, so it lists
// what is inside that one. The npm packages are from the output of "npm sbom".
func writeSBOM(w io.Writer, program, release, npmSBOM string) error {
	built, err := buildinfo.ReadFile(program)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	web, err := readSBOM(npmSBOM)
	if err != nil {
		return err
	}

	components := []cdx.Component{goModule("stdlib", strings.TrimPrefix(built.GoVersion, "go"))}
	for _, module := range built.Deps {
		components = append(components, goModule(module.Path, module.Version))
	}
	components = append(components, *web.Components...)
	var settings []cdx.Property // The commit, the platform and the flags, from which anyone can build it again.
	for _, setting := range built.Settings {
		settings = append(settings, cdx.Property{Name: "go:build:" + setting.Key, Value: setting.Value})
	}

	bom := cdx.NewBOM()
	bom.Components = &components
	bom.Metadata = &cdx.Metadata{Component: &cdx.Component{
		Type: cdx.ComponentTypeApplication, Name: "parley", Version: release, Properties: &settings,
		Licenses: &cdx.Licenses{{License: &cdx.License{ID: "Apache-2.0"}}},
		Hashes:   &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", sha256.Sum256(content))}},
	}}
	return cdx.NewBOMEncoder(w, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bom, cdx.SpecVersion1_5)
}

func goModule(path, version string) cdx.Component {
	url := "pkg:golang/" + path + "@" + strings.ReplaceAll(version, "+", "%2B")
	return cdx.Component{BOMRef: url, PackageURL: url, Type: cdx.ComponentTypeLibrary, Name: path, Version: version}
}

func readSBOM(path string) (*cdx.BOM, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var bom cdx.BOM
	if err := cdx.NewBOMDecoder(file, cdx.BOMFileFormatJSON).Decode(&bom); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	} else if bom.Components == nil {
		return nil, fmt.Errorf("%s lists no package", path)
	}
	return &bom, nil
}
