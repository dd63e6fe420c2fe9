package value

// Artifact refers to a file or directory that a task wrote or imported.
type Artifact struct {
	// ID is the artifact's record. It stays the same through the cache.
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	URI  string `json:"uri,omitempty"`
	// Type is the schema title, such as system.Model.
	Type     string           `json:"type,omitempty"`
	Metadata map[string]Value `json:"metadata,omitempty"`
}

// Set is the inputs or the outputs of a task, by name. A single artifact is a
// list of one. A parameter without a value is left out, never null. Sets are
// shared freely, so their maps must not be changed once handed over.
type Set struct {
	Parameters map[string]Value      `json:"parameters,omitempty"`
	Artifacts  map[string][]Artifact `json:"artifacts,omitempty"`
}
