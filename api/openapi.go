package api

import _ "embed"

// OpenAPI describes the HTTP API, in YAML. A node serves it at /openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI string
