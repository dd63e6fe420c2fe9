package main

import (
	"fmt"
	"os/exec"
	"strings"
	"time"

	"atrium.dev/atrium/test/peer"
	"atrium.dev/atrium/test/platform"
)

func hydration(t platform.T) []figure {
	dir, files := t.TempDir(), map[string]string{}
	var names []string
	for i := range 500 {
		names = append(names, fmt.Sprintf("app-%d.yaml", i))
		files["upstream/"+names[i]] = fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: app-%[1]d}
spec:
  template:
    spec:
      containers:
        - name: main
          image: app:1 # kpt-set: app:${tag}
          envFrom: [{configMapRef: {name: app-%[1]d}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-%[1]d}
`, i)
	}
	files["upstream/kustomization.yaml"] = "resources: [" + strings.Join(names, ", ") + "]\n"
	files["instance/kustomization.yaml"] = "resources: [../upstream]\nnamespace: prod\nnamePrefix: prod-\nlabels: [{pairs: {team: a}}]\n"
	files["instance/blueprint.yaml"] = "values: {tag: 1}\n"
	platform.Write(t, dir, files)
	var ours, theirs time.Duration
	for range 5 { // In turns, so that a slow spell hits both.
		var got string
		var want []byte
		ours += timed(func() { got = platform.User{}.Run(t, "blueprint", "hydrate", dir, "--stdout") })
		theirs += timed(func() { want, _ = exec.Command(peer.Program(t, "kustomize"), "build", dir+"/instance").Output() })
		if got != string(want) {
			t.Fatalf("the output differs from kustomize's")
		}
	}
	return []figure{{Name: "hydrate: 1,000 objects, over kustomize", Value: ours.Seconds() / theirs.Seconds(), Unit: "x", Limit: 1.2, Detail: fmt.Sprint(ours/5, " and ", theirs/5)}}
}
