package temporal

import _ "embed"

// DynamicConfig is the tuning for a Temporal server that runs Docket's workflows, as YAML.
//
//go:embed dynamicconfig.yaml
var DynamicConfig []byte
