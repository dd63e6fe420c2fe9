// Package setters reads and sets the fields that kpt's comments mark, in the forms of kpt 0 and 1.
package setters

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"atrium.dev/atrium/internal/blueprint/tree"
	"atrium.dev/atrium/internal/yamlfile"
)

// SchemaFile is a JSON schema, in YAML, of the setters' values. kpt 1 has no rules of its own.
const SchemaFile = "values.schema.yaml"

// Setter is one name, wherever it is used.
type Setter struct {
	Name        string `json:"name"`
	Value       string `json:"value"`
	Description string `json:"description,omitempty"`
	// Fields counts those that it marks.
	Fields   int  `json:"fields"`
	List     bool `json:"list,omitempty"`
	Required bool `json:"required,omitempty"`
	// Missing is true of a required one that has not been set.
	Missing bool `json:"missing,omitempty"`

	rules  []map[string]any
	labels map[string]string
}

// Package is a folder's setters, those of nested packages too.
type Package struct {
	files     tree.Tree
	kptfiles  []*kptfile
	documents []*document
	setters   map[string]*Setter
}

// Read finds the setters. Values are those that the user has stored elsewhere.
func Read(files tree.Tree, values map[string]string) (*Package, error) {
	p := &Package{files: files, setters: map[string]*Setter{}}
	for _, dir := range files.Named(Kptfile) {
		k, err := readKptfile(files, dir)
		if err != nil {
			return nil, err
		}
		p.kptfiles = append(p.kptfiles, k)
	}
	for _, name := range files.Names() {
		if !IsYAML(name) {
			continue
		}
		d, err := readDocument(name, files[name].Data, p.definitionsFor(name))
		if err != nil {
			return nil, err
		} else if d != nil {
			p.documents = append(p.documents, d)
		}
	}
	for _, d := range p.documents {
		for _, m := range d.marks {
			for _, name := range m.names() {
				setter := p.setter(name)
				setter.Fields, setter.List = setter.Fields+1, setter.List || m.node.Kind == yaml.SequenceNode
				setter.Value = cmp.Or(setter.Value, m.present(nil)[name])
			}
		}
	}
	p.readDefinitions()
	err := p.readSchemas()
	for name, value := range values {
		if setter := p.setters[name]; setter != nil {
			setter.Value, setter.Missing = value, setter.Required && value == ""
		}
	}
	return p, err
}

func (p *Package) setter(name string) *Setter {
	p.setters[name] = cmp.Or(p.setters[name], &Setter{Name: name})
	return p.setters[name]
}

// definitionsFor returns those of the nearest Kptfile.
func (p *Package) definitionsFor(name string) (defined definitions) {
	for _, k := range p.kptfiles {
		if tree.Within(name, k.dir) {
			defined = k.OpenAPI.Definitions
		}
	}
	return defined
}

// configuredFor lets an outer package's pipeline win, since it runs last.
func (p *Package) configuredFor(name string) map[string]string {
	values := map[string]string{}
	for _, k := range slices.Backward(p.kptfiles) {
		if tree.Within(name, k.dir) {
			maps.Copy(values, k.configured)
		}
	}
	return values
}

func (p *Package) readDefinitions() {
	for _, k := range slices.Backward(p.kptfiles) {
		for key, defined := range k.OpenAPI.Definitions {
			found := defined.CLI.Setter
			if found == nil {
				continue
			}
			setter := p.setter(strings.TrimPrefix(key, setterPrefix))
			setter.addRule(defined.Schema)
			if setter.Value = found.Value; found.ListValues != nil {
				setter.Value, setter.List = formatList(found.ListValues), true
			}
			setter.labels, setter.Required, setter.Missing = found.EnumValues, setter.Required || found.Required, setter.Missing || found.Required && !found.IsSet
		}
		for name, value := range k.configured {
			p.setter(name).Value = value
		}
	}
}

func (s *Setter) addRule(schema map[string]any) {
	if len(schema) > 0 {
		description, _ := schema["description"].(string)
		s.rules, s.Description, s.List = append(s.rules, schema), cmp.Or(description, s.Description), s.List || schema["type"] == "array"
	}
}

func (p *Package) readSchemas() error {
	for _, dir := range p.files.Named(SchemaFile) {
		var schema struct {
			Required   []string
			Properties map[string]map[string]any
		}
		if err := DecodeFile(p.files, path.Join(dir, SchemaFile), &schema, false); err != nil {
			return err
		}
		for name, rule := range schema.Properties {
			p.setter(name).addRule(rule)
		}
		for _, name := range schema.Required {
			setter := p.setter(name)
			setter.Required = true
			setter.Missing = setter.check(setter.Value) != nil // Its placeholder breaks its rule.
		}
	}
	return nil
}

// All returns the setters, by name.
func (p *Package) All() []*Setter {
	return slices.SortedFunc(maps.Values(p.setters), func(a, b *Setter) int { return cmp.Compare(a.Name, b.Name) })
}

// Has reports whether there is a setter of that name.
func (p *Package) Has(name string) bool { return p.setters[name] != nil }

// Check returns all that is wrong with some values.
func (p *Package) Check(values map[string]string) (err error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if setter := p.setters[name]; setter == nil {
			known := slices.Sorted(maps.Keys(p.setters))
			err = errors.Join(err, fmt.Errorf("there is no setter %q; did you mean %s?", name, cmp.Or(yamlfile.Suggest(name, known), "one that `atrium blueprint setters` lists")))
		} else if wrong := setter.check(values[name]); wrong != nil {
			err = errors.Join(err, fmt.Errorf("%s=%s: %w", name, values[name], wrong))
		}
	}
	return err
}

// declared is the type that its rules give it, or its items.
func (s *Setter) declared() (kind string) {
	for _, rule := range s.rules {
		if items, isList := rule["items"].(map[string]any); isList {
			rule = items
		}
		if named, _ := rule["type"].(string); named != "array" {
			kind = cmp.Or(kind, named)
		}
	}
	return kind
}

func (s *Setter) check(text string) error {
	typed := func(text string) any {
		if kind := s.declared(); (kind == "integer" || kind == "number") && numberShape.MatchString(text) {
			return json.Number(text)
		} else if kind == "boolean" && (text == "true" || text == "false") {
			return text == "true"
		}
		return text
	}
	value := typed(text)
	if _, known := s.labels[text]; s.Required && text == "" {
		return errors.New("it is required, and cannot be empty")
	} else if s.labels != nil && !known {
		return fmt.Errorf("it must be one of %s", strings.Join(slices.Sorted(maps.Keys(s.labels)), ", "))
	} else if s.List {
		items, err := parseList(text)
		list := []any{}
		for _, item := range items {
			list = append(list, typed(item))
		}
		if value = list; err != nil {
			return err
		}
	}
	for _, rule := range s.rules {
		encoded, _ := json.Marshal(rule) // If it is not JSON, the schema says so.
		schema, err := yamlfile.Schema(encoded)
		if err != nil {
			return fmt.Errorf("its rule is wrong: %w", err)
		} else if err := schema.Validate(value); err != nil {
			return errors.New(strings.TrimSuffix(strings.TrimPrefix(yamlfile.Misfit(err), "at '': ")+". "+s.Description, ". "))
		}
	}
	return nil
}

// present returns the values behind a field as it stands. One that the field's text leaves in doubt is left out.
func (m mark) present(known map[string]string) map[string]string {
	values, names := map[string]string{}, m.names()
	if m.whole() {
		return map[string]string{names[0]: ValueOf(m.node)}
	}
	var open []string
	expression := "(?s)^"
	for i, literal := range placeholder.Split(m.pattern, -1) {
		if expression += regexp.QuoteMeta(literal); i == len(names) {
			break
		} else if value, fixed := known[names[i]]; fixed {
			expression += regexp.QuoteMeta(value)
		} else {
			expression, open = expression+"(.*)", append(open, names[i])
		}
	}
	shape, err := regexp.Compile(expression + "$")
	if err != nil {
		return values
	}
	greedy, lazy := shape.FindStringSubmatch(m.node.Value), regexp.MustCompile("(?U)"+shape.String()).FindStringSubmatch(m.node.Value)
	for i, name := range open {
		if greedy != nil && greedy[i+1] == lazy[i+1] {
			values[name] = greedy[i+1]
		}
	}
	return values
}

// others returns a value for each of a field's setters, from its Kptfile, from
// its own text, or from a field of the file's package that holds that setter alone.
func (p *Package) others(d *document, m mark) map[string]string {
	alone := map[string]string{}
	for _, other := range p.documents {
		for _, each := range other.marks {
			if each.whole() && (other == d || alone[each.names()[0]] == "") {
				alone[each.names()[0]] = ValueOf(each.node)
			}
		}
	}
	maps.Copy(alone, m.present(nil))
	maps.Copy(alone, m.present(alone))
	for key, defined := range p.definitionsFor(d.name) {
		if setter := defined.CLI.Setter; setter != nil {
			alone[strings.TrimPrefix(key, setterPrefix)] = cmp.Or(setter.EnumValues[setter.Value], setter.Value)
		}
	}
	return alone
}

// Everywhere is the filter that passes every file.
func Everywhere(string) bool { return true }

// Apply sets the fields to these values and to those of the packages' pipelines, in the files that pass the filter.
func (p *Package) Apply(values map[string]string, filter func(name string) bool) (err error) {
	edits, wanted := map[*document][]edit{}, map[*document][]string{}
	for _, d := range p.documents {
		given := p.configuredFor(d.name)
		for name, value := range values {
			if setter := p.setters[name]; setter != nil {
				given[name] = cmp.Or(setter.labels[value], value)
			}
		}
		for _, m := range d.marks {
			value, more := ValueOf(m.node), []edit(nil)
			if filter(d.name) && slices.ContainsFunc(m.names(), func(name string) bool { _, has := given[name]; return has }) {
				if value, more, err = p.change(d, m, given); err != nil {
					return fmt.Errorf("%s:%d: %w", d.name, m.node.Line, err)
				}
			}
			if wanted[d] = append(wanted[d], value); value != ValueOf(m.node) {
				edits[d] = append(edits[d], more...)
			}
		}
	}
	for _, d := range p.documents {
		if len(edits[d]) > 0 {
			if err := d.apply(edits[d], wanted[d], p.definitionsFor(d.name)); err != nil {
				return err
			}
			p.files.Write(d.name, LikeOriginal(d.text, p.files[d.name].Data))
		}
	}
	return nil
}

func (p *Package) change(d *document, m mark, given map[string]string) (value string, edits []edit, err error) {
	declared := ""
	if m.whole() {
		declared = p.setters[m.names()[0]].declared()
	}
	if m.node.Kind == yaml.SequenceNode {
		items, err := parseList(given[m.names()[0]])
		if err == nil {
			edits, err = d.listEdits(m, items, declared)
		}
		return formatList(items), edits, err
	}
	others := sync.OnceValue(func() map[string]string { return p.others(d, m) })
	value = placeholder.ReplaceAllStringFunc(m.pattern, func(reference string) string {
		name := reference[2 : len(reference)-1]
		text, has := given[name]
		if !has {
			if text, has = others()[name]; !has {
				err = fmt.Errorf("%q does not show the value of %s; set that too", m.node.Value, name)
			}
		}
		return text
	})
	if err != nil {
		return "", nil, err
	}
	spelt, err := spell(value, declared, m.node, m.inFlow)
	return value, d.scalarEdits(m, spelt), err
}

// Record stores values in the Kptfiles that pass the filter, where kpt would look for them.
func (p *Package) Record(values map[string]string, filter func(name string) bool) error {
	for _, k := range p.kptfiles {
		used := maps.Clone(k.configured)
		for _, d := range p.documents {
			for _, m := range d.marks {
				for _, name := range m.names() {
					if tree.Within(d.name, k.dir) {
						used[name] = ""
					}
				}
			}
		}
		if filter(path.Join(k.dir, Kptfile)) {
			if err := k.record(p.files, values, slices.Sorted(maps.Keys(used))); err != nil {
				return err
			}
		}
	}
	return nil
}

// Configs returns the files that only configure a pipeline, and are no resources.
func (p *Package) Configs() (names []string) {
	for _, k := range p.kptfiles {
		for _, f := range slices.Concat(k.Pipeline.Mutators, k.Pipeline.Validators) {
			names = append(names, path.Join(k.dir, f.ConfigPath))
		}
	}
	return names
}

// Runnable names the functions that Atrium cannot run.
func (p *Package) Runnable() (err error) {
	for _, k := range p.kptfiles {
		for _, f := range slices.Concat(slices.DeleteFunc(slices.Clone(k.Pipeline.Mutators), function.setsValues), k.Pipeline.Validators, k.Functions.StarlarkFunctions) {
			err = errors.Join(err, fmt.Errorf("%s: Atrium cannot run the function %s; remove it, and say the same in a kustomization", path.Join(k.dir, Kptfile), cmp.Or(f.Image, f.Exec, f.Name)))
		}
	}
	return err
}
