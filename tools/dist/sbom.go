package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// billOfMaterials lists the modules that are linked into a program, and the packages that the console's bundle is made from.
// cyclonedx-gomod would leave out those, and record a digest of itself, which differs from one builder to the next.
func billOfMaterials(info *buildinfo.BuildInfo, program []byte, committed time.Time) ([]byte, error) {
	components := []cdx.Component{library("golang", "stdlib", strings.TrimPrefix(info.GoVersion, "go"))}
	for _, module := range info.Deps {
		components = append(components, library("golang", module.Path, module.Version))
	}
	bundled, err := consolePackages()
	if err != nil {
		return nil, err
	}
	docket := library("golang", info.Main.Path, info.Main.Version)
	docket.Type, docket.Licenses = cdx.ComponentTypeApplication, &cdx.Licenses{{Expression: "Apache-2.0"}}
	docket.Hashes = &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", sha256.Sum256(program))}}

	bill := cdx.NewBOM()
	bill.Metadata, bill.Components = &cdx.Metadata{Timestamp: committed.Format(time.RFC3339), Component: &docket}, new(append(components, bundled...))
	var encoded bytes.Buffer
	err = cdx.NewBOMEncoder(&encoded, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bill, cdx.SpecVersion1_6)
	return encoded.Bytes(), err
}

func library(ecosystem, name, version string) cdx.Component {
	escape := strings.NewReplacer("@", "%40", "+", "%2B").Replace
	address := fmt.Sprintf("pkg:%s/%s@%s", ecosystem, escape(name), escape(version))
	return cdx.Component{Type: cdx.ComponentTypeLibrary, BOMRef: address, PackageURL: address, Name: name, Version: version}
}

func consolePackages() (components []cdx.Component, _ error) {
	text, err := os.ReadFile("console/package-lock.json")
	if err != nil {
		return nil, err
	}
	var lock struct {
		Packages map[string]struct {
			Version string
			Dev     bool
		}
	}
	if err := json.Unmarshal(text, &lock); err != nil {
		return nil, err
	}
	const modules = "node_modules/"
	found := map[string]cdx.Component{}
	for path, each := range lock.Packages {
		if at := strings.LastIndex(path, modules); at >= 0 && !each.Dev {
			component := library("npm", path[at+len(modules):], each.Version)
			found[component.BOMRef] = component
		}
	}
	for _, address := range slices.Sorted(maps.Keys(found)) {
		components = append(components, found[address])
	}
	return components, nil
}
