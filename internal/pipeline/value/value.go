// Package value holds the data that passes between the tasks of a pipeline:
// parameters, whose integers are exact, and references to artifacts.
package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

// Kind is the JSON type of a Value, with whole numbers told apart.
type Kind string

// The kinds of Value.
const (
	KindNull    Kind = "null"
	KindBoolean Kind = "boolean"
	KindInteger Kind = "integer"
	KindDouble  Kind = "double"
	KindString  Kind = "string"
	KindList    Kind = "list"
	KindStruct  Kind = "struct"
)

// Value is an immutable JSON value. It is held in one canonical spelling
// (compact, keys sorted, 3.0 as 3), so == compares by meaning. The zero Value
// is null.
type Value struct{ canonical string }

// Parse reads one JSON value.
func Parse(data []byte) (Value, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return Value{}, fmt.Errorf("not JSON: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return Value{}, errors.New("not JSON: more text follows the value")
	}
	if tree == nil {
		return Value{}, nil
	}
	tree, err := mapLeaves(tree, respell)
	if err != nil {
		return Value{}, err
	}
	return encode(tree), nil
}

// MustParse is Parse for JSON written in the source. It panics on bad input.
func MustParse(text string) Value {
	parsed, err := Parse([]byte(text))
	if err != nil {
		panic(err)
	}
	return parsed
}

// Of converts anything that encoding/json can marshal.
func Of(native any) (Value, error) {
	data, err := json.Marshal(native)
	if err != nil {
		return Value{}, err
	}
	return Parse(data)
}

// String returns a string value.
func String(text string) Value { return encode(strings.ToValidUTF8(text, "\uFFFD")) }

// Int returns an integer value.
func Int(number int64) Value { return Value{strconv.FormatInt(number, 10)} }

// Bool returns a boolean value.
func Bool(truth bool) Value { return Value{strconv.FormatBool(truth)} }

// List returns a list of the given items.
func List(items ...Value) Value {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.JSON()
	}
	return Value{"[" + strings.Join(texts, ",") + "]"}
}

// Kind returns the value's type. A number without a fraction is an integer.
func (v Value) Kind() Kind {
	if v.IsNull() {
		return KindNull
	}
	switch v.canonical[0] {
	case '"':
		return KindString
	case '[':
		return KindList
	case '{':
		return KindStruct
	case 't', 'f':
		return KindBoolean
	}
	if strings.ContainsAny(v.canonical, ".e") {
		return KindDouble
	}
	return KindInteger
}

// IsNull reports whether the value is null, which a pipeline treats as absent.
func (v Value) IsNull() bool { return v.canonical == "" }

// Equal is ==, for comparison libraries.
func (v Value) Equal(other Value) bool { return v == other }

// JSON returns the canonical JSON text.
func (v Value) JSON() string {
	if v.IsNull() {
		return "null"
	}
	return v.canonical
}

// String returns the JSON text, for messages.
func (v Value) String() string { return v.JSON() }

// Text returns what a program receives: a string as it is, all else as JSON.
func (v Value) Text() string {
	var text string
	if v.Kind() == KindString && v.Decode(&text) == nil {
		return text
	}
	return v.JSON()
}

// Items returns the items of a list, and false for any other kind.
func (v Value) Items() ([]Value, bool) {
	var items []Value
	if v.Kind() != KindList || v.Decode(&items) != nil {
		return nil, false
	}
	return items, true
}

// Fields returns the fields of a struct, and false for any other kind.
func (v Value) Fields() (map[string]Value, bool) {
	var fields map[string]Value
	if v.Kind() != KindStruct || v.Decode(&fields) != nil {
		return nil, false
	}
	return fields, true
}

// Decode stores the value in target, as json.Unmarshal does.
func (v Value) Decode(target any) error { return json.Unmarshal([]byte(v.JSON()), target) }

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) { return []byte(v.JSON()), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	*v, err = Parse(data)
	return err
}

// encode takes only trees of JSON's own types, which always marshal.
func encode(tree any) Value {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(tree)
	return Value{strings.TrimSuffix(text.String(), "\n")}
}

// respell puts a number of a decoded tree in its canonical form.
func respell(leaf any) (any, error) {
	number, isNumber := leaf.(json.Number)
	if !isNumber {
		return leaf, nil
	}
	return respellNumber(string(number))
}

func respellNumber(text string) (any, error) {
	// Whole numbers keep their digits: a float64 holds only 53 bits.
	whole, fraction, _ := strings.Cut(text, ".")
	if !strings.ContainsAny(text, "eE") && strings.Trim(fraction, "0") == "" && whole != "-0" {
		return json.Number(whole), nil
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsInf(number, 0) {
		return nil, fmt.Errorf("the number %.40s is out of range", text)
	}
	if number == 0 {
		return json.Number("0"), nil
	}
	return number, nil
}
