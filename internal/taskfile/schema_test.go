package taskfile

import (
	"encoding/json"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/pkg/treesync"
)

const schemaPath = "../../docs/treesync.schema.json"

// schema is the part of a JSON Schema that must agree with the parser.
type schema struct {
	Ref                     string `json:"$ref"`
	Description             string
	AnyOf                   []schema
	Enum, Required          []string
	Properties, Definitions map[string]schema
	AdditionalProperties    json.RawMessage
}

func TestSchemaHasTheParsersKeys(t *testing.T) {
	text, err := os.ReadFile(schemaPath)
	require.NoError(t, err)
	var root schema
	require.NoError(t, json.Unmarshal(text, &root))
	root.Definitions["top level"] = root

	enums := map[string][]string{
		"symlinks":        option.SymlinkRule.Choices(),
		"duplicates":      option.DuplicateRule.Choices(),
		"eol":             option.LineEnding.Choices(),
		"compare":         option.CompareBy.Choices(),
		"defaultExcludes": option.DefaultExcludeList.Choices(),
		"pack":            option.PackAs.Choices(),
	}
	for name, object := range map[string]object{
		"top level":    topLevelObject(new(*value), new(*value)),
		"variable":     variableObject(new(variableDefinition)),
		"task":         taskObject(new(treesync.Task), new(treesync.Source)),
		"source":       sourceObject(new(treesync.Source)),
		"preserve":     preserveObject(new(treesync.Filter)),
		"matchingRule": matchingObject(new(treesync.Matching)),
		"rewriteRule":  rewriteObject(new(rewriteRule), "", nil),
	} {
		definition := root.Definitions[name]
		assert.ElementsMatch(t, object.keys(), slices.Collect(maps.Keys(definition.Properties)), name)
		assert.Equal(t, "false", string(definition.AdditionalProperties), name)
		for _, field := range object.fields {
			property := definition.Properties[field.key]
			if property.Ref != "" {
				property = root.Definitions[path.Base(property.Ref)]
			}
			where := name + ": " + field.key
			required := definition.Required
			if len(definition.AnyOf) > 0 { // The first is the usual form.
				required = definition.AnyOf[0].Required
			}
			assert.Equal(t, field.required, slices.Contains(required, field.key), where)
			var choices []string
			for _, alternative := range property.AnyOf {
				choices = append(choices, alternative.Enum...)
			}
			assert.Equal(t, enums[field.key], choices, where)
			assert.NotEmpty(t, property.Description, where)
		}
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/task-file.md")
	require.NoError(t, err)
	keys := slices.Concat(taskObject(new(treesync.Task), new(treesync.Source)).keys(), sourceObject(new(treesync.Source)).keys())
	for _, key := range keys {
		isDocumented := strings.Contains(string(page), "`"+key+"`")
		assert.True(t, isDocumented, "docs/task-file.md lacks %s", key)
	}
}

func TestSchemaJudgesLikeTheParser(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(schemaPath)
	require.NoError(t, err)
	for text, good := range map[string]bool{
		fullFile(t):                    true,
		anchoredFile:                   true,
		"$schema: a.json\n" + with(""): true,
		with("preserve: a"):            true,
		with("preserve: []"):           true,
		with("delete: No"):             true,
		with("tokens:\n  A:"):          true,
		inTask("into: 2024\nfrom: {path: a, into: ''}"): true,

		"vars: {}\n" + with("ignoreFile: a"): true,
		"vars: {a: 1, b: 644, c: skip, d: true}\n" + with("maxDelete: ${a}\nfilePermissions: ${b}\nsymlinks: ${c}\nfsync: ${d}"): true,

		with("") + "  all: {dependsOn: t}\n":          true,
		with("") + "  all: {dependsOn: t, exec: a}\n": false,

		"vars: {a-b: 1}\n" + with(""):        false,
		"vars: {a: [1]}\n" + with(""):        false,
		"vars: {a: {value: 1}}\n" + with(""): false,
		with("eol: cr"):                      false,
		with("replace: {match: a}"):          false,
		"tasks: {}":                          false,
		"version: 1\n" + with(""):            false,
		inTask("from: a"):                    false,
		inTask("into: a\nfrom: []"):          false,
		inTask("into: ' '\nfrom: a"):         false,
		with("presrve: a"):                   false,
		with("preserve:"):                    false,
		with("preserve: [~]"):                false,
		with("preserve: {keep: a}"):          false,
		with("delete: never"):                false,
		with("maxDelete: -1"):                false,
		with("symlinks: copy"):               false,
		with("filePermissions: '999'"):       false,
		with("rename: {match: a}"):           false,
		with("expand: {a: [b]}"):             false,
	} {
		var document any
		require.NoError(t, yaml.Unmarshal([]byte(text), &document))
		err := compiled.Validate(document)
		assert.Equal(t, good, err == nil, "schema: %v\n%s", err, text)
		_, message := load(t, text)
		assert.Equal(t, good, message == "", "parser: %s\n%s", message, text)
	}
}
