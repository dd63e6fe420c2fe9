package value

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Type is the declared type of a parameter, by its name in the pipeline IR.
type Type string

// The types of parameter.
const (
	TypeInteger     Type = "NUMBER_INTEGER"
	TypeDouble      Type = "NUMBER_DOUBLE"
	TypeString      Type = "STRING"
	TypeBoolean     Type = "BOOLEAN"
	TypeList        Type = "LIST"
	TypeStruct      Type = "STRUCT"
	TypeFinalStatus Type = "TASK_FINAL_STATUS"
	TypeTaskConfig  Type = "TASK_CONFIG"
)

var typeNouns = map[Type]string{
	TypeInteger:     "an integer",
	TypeDouble:      "a number",
	TypeString:      "a string",
	TypeBoolean:     "a boolean",
	TypeList:        "a list",
	TypeStruct:      "a struct",
	TypeFinalStatus: "a final status",
	TypeTaskConfig:  "a task config",
}

// Known reports whether t is one of the types above.
func (t Type) Known() bool { return typeNouns[t] != "" }

// Noun names the type in a sentence, such as "an integer".
func (t Type) Noun() string { return typeNouns[t] }

// Check returns an error unless v is of type t. Null is of no type.
func (t Type) Check(v Value) error {
	var holds bool
	switch kind := v.Kind(); t {
	case TypeInteger:
		holds = kind == KindInteger
	case TypeDouble:
		holds = kind == KindInteger || kind == KindDouble
	case TypeString:
		holds = kind == KindString
	case TypeBoolean:
		holds = kind == KindBoolean
	case TypeList:
		holds = kind == KindList
	case TypeStruct, TypeFinalStatus, TypeTaskConfig:
		holds = kind == KindStruct
	}
	if !holds {
		return fmt.Errorf("want %s, got %s", t.Noun(), v.Brief())
	}
	return nil
}

// FromText reads a value of type t as a program or a person writes it: a
// string byte for byte, all else as JSON, with Python's True and False too.
func (t Type) FromText(text string) (Value, error) {
	if !utf8.ValidString(text) {
		return Value{}, fmt.Errorf("want %s, got bytes that are not UTF-8 text", t.Noun())
	}
	if t == TypeString {
		return String(text), nil
	}
	spelling := text
	if t == TypeBoolean {
		spelling = strings.ToLower(text)
	}
	parsed, err := Parse([]byte(spelling))
	if err != nil {
		hint := ""
		if t == TypeList || t == TypeStruct {
			hint = " in JSON"
		}
		return Value{}, fmt.Errorf("want %s%s, got %s", t.Noun(), hint, String(text).Brief())
	}
	if err := t.Check(parsed); err != nil {
		return Value{}, err
	}
	return parsed, nil
}

// Brief returns the start of the JSON text, short enough for a message.
func (v Value) Brief() string {
	const limit = 60
	if text := v.JSON(); len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return v.JSON()
}
