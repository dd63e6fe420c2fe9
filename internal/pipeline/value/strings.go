package value

import (
	"encoding/json"
	"strings"
)

// MapStrings returns the value with change applied to each string in it, at any
// depth. The keys of structs stay as they are.
func (v Value) MapStrings(change func(string) (string, error)) (Value, error) {
	decoder := json.NewDecoder(strings.NewReader(v.JSON()))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil || tree == nil {
		return v, err
	}
	tree, err := mapLeaves(tree, func(leaf any) (any, error) {
		if text, isString := leaf.(string); isString {
			return change(text)
		}
		return leaf, nil
	})
	return encode(tree), err
}

// mapLeaves changes a decoded tree in place.
func mapLeaves(tree any, change func(leaf any) (any, error)) (_ any, err error) {
	switch node := tree.(type) {
	case []any:
		for i := range node {
			if node[i], err = mapLeaves(node[i], change); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		for key := range node {
			if node[key], err = mapLeaves(node[key], change); err != nil {
				return nil, err
			}
		}
	default:
		return change(tree)
	}
	return tree, nil
}
