// Package examples embeds the files that `atrium up --demo` uses, so that an
// installed binary needs no copy of the repository.
package examples

import _ "embed"

// Train is the compiled form of train.py, a small training pipeline.
//
//go:embed train.yaml
var Train []byte

// Release is a model server, and a Candidate for it.
//
//go:embed release.yaml
var Release []byte

// Tenants is two example Tenants.
//
//go:embed tenants.yaml
var Tenants []byte
