// Package deploy embeds the manifests that install Atrium. Each folder is a
// plain kustomize package, which kubectl apply -k installs as well.
package deploy

import (
	"embed"
	"fmt"
	"io/fs"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// Files holds the kustomize packages.
//
//go:embed kustomization.yaml platform server
var Files embed.FS

// Gatekeeper is the providers and the constraint template, with CERTIFICATE in
// place of each caBundle.
//
//go:embed gatekeeper/gatekeeper.yaml
var Gatekeeper string

// Platform returns what Atrium needs in a cluster before its server starts: its
// namespace, CRDs, rights and admission policies.
func Platform() ([]*unstructured.Unstructured, error) { return build("platform") }

// All returns the platform and the server.
func All() ([]*unstructured.Unstructured, error) { return build("/") }

// build does what kustomize build does for one folder of Files.
func build(folder string) ([]*unstructured.Unstructured, error) {
	files, err := inMemory()
	if err != nil {
		return nil, err
	}
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, folder)
	if err != nil {
		return nil, fmt.Errorf("building deploy/%s: %w", folder, err)
	}
	var objects []*unstructured.Unstructured
	for _, resource := range resources.Resources() {
		data, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(data); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// inMemory copies Files into the kind of file system that kustomize reads.
func inMemory() (filesys.FileSystem, error) {
	files := filesys.MakeFsInMemory()
	err := fs.WalkDir(Files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := Files.ReadFile(path)
		if err != nil {
			return err
		}
		return files.WriteFile(path, data)
	})
	return files, err
}
