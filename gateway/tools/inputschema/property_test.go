package inputschema

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"
)

var (
	someNumbers = rapid.SampledFrom([]string{"0", "1", "2", "-1", "1.0", "1.5", "2e0", "1.00000000000000000001", "9007199254740992", "9007199254740993"})
	someScalars = rapid.OneOf(someNumbers, rapid.SampledFrom([]string{`""`, `"a"`, `"ab"`, `"é😀"`, `"\u0061"`, "true", "null"}))
)

func drawValue(t *rapid.T, depth int) string {
	var parts []string
	switch shape := rapid.IntRange(0, 3).Draw(t, "shape"); {
	case depth > 0 && shape == 0:
		for range rapid.IntRange(0, 3).Draw(t, "items") {
			parts = append(parts, drawValue(t, depth-1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case depth > 0 && shape == 1:
		for _, name := range []string{`"a"`, `"b"`, `"c"`} {
			if rapid.Bool().Draw(t, "present") {
				parts = append(parts, name+":"+drawValue(t, depth-1))
			}
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	return someScalars.Draw(t, "scalar")
}

// keywordForms are keywords with their values, in which S stands for a schema,
// N for a number, C for a count and V for any value.
var keywordForms = strings.Fields(`
	"type":"string" "type":"integer" "type":["number","null"] "type":"object" "type":"array" "enum":[V,V] "const":V
	"minimum":N "maximum":N "exclusiveMinimum":N "exclusiveMaximum":N "multipleOf":2
	"minLength":C "maxLength":C "pattern":"^a"
	"items":S "prefixItems":[S] "minItems":C "maxItems":C "uniqueItems":true "contains":S "unevaluatedItems":S
	"properties":{"a":S,"b":S} "properties":{"a":{"$ref":"#"}} "required":["a"] "additionalProperties":S
	"patternProperties":{"^b":S} "propertyNames":S "minProperties":C "maxProperties":C "unevaluatedProperties":S
	"dependentRequired":{"a":["b"]} "dependentSchemas":{"a":S} "dependencies":{"b":S}
	"anyOf":[S,S] "allOf":[S] "allOf":[S,S] "oneOf":[S] "oneOf":[S,S] "not":S "if":S,"then":S,"else":S`)

func drawSchema(t *rapid.T, depth int) string {
	if depth == 0 {
		return strconv.FormatBool(rapid.Bool().Draw(t, "verdict"))
	}
	keyword := func(form string) string { return strings.SplitN(form, ":", 2)[0] }
	var members []string
	for _, form := range rapid.SliceOfNDistinct(rapid.SampledFrom(keywordForms), 0, 3, keyword).Draw(t, "keywords") {
		member := keyword(form)
		for _, r := range form[len(member):] {
			switch r {
			case 'S':
				member += drawSchema(t, depth-1)
			case 'N':
				member += someNumbers.Draw(t, "bound")
			case 'C':
				member += strconv.Itoa(rapid.IntRange(0, 2).Draw(t, "count"))
			case 'V':
				member += drawValue(t, 1)
			default:
				member += string(r)
			}
		}
		members = append(members, member)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// The shortcut, the outline and our own keywords must not change a verdict.
func TestCheckAgreesWithTheLibraryAlone(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		for range 10 {
			text := drawSchema(r, 3)
			ours := mustCompile(t, text)
			library := jsonschema.NewCompiler()
			if err := library.AddResource("schema.json", unmarshal(r, text)); err != nil {
				r.Fatal(err)
			}
			reference := library.MustCompile("schema.json")

			for range 20 {
				arguments := drawValue(r, 2)
				if arguments == "null" {
					continue
				}
				valid := reference.Validate(unmarshal(r, arguments)) == nil
				faults := ours.Check([]byte(arguments))
				if valid != (faults == nil) || valid && ours.outline.Validate(unmarshal(r, arguments)) != nil {
					r.Fatalf("%s against %s: valid is %v, and the faults are %q", arguments, text, valid, faults)
				}
				if again := ours.Check([]byte(arguments)); !slices.Equal(faults, again) {
					r.Fatalf("%s against %s: %q, then %q", arguments, text, faults, again)
				}
			}
		}
	})
}

func unmarshal(t *rapid.T, text string) any {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}
