// Command manual writes treesync's man page, from the command itself and the task
// file's schema, into a directory. Run it from the module's root.
package main

import (
	_ "embed"
	"encoding/json"
	"log"
	"os"
	"path"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treesync/treesync/internal/cli"
)

// The page is written straight in roff: by way of Markdown, "**/*.log" would lose its stars.
//
//go:embed treesync.1.tmpl
var pageTemplate string

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual DIR")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(dir string) error {
	page, err := render(cli.Command())
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "treesync.1"), []byte(page), 0o644)
}

// contents is what the template is filled from.
type contents struct {
	Root     *cobra.Command
	Intro    string
	Sections []section
	Keys     []keyGroup
}

// section describes one command.
type section struct {
	*cobra.Command
	// Groups holds the flags that are new, and Shared names those of an earlier section.
	Groups []cli.FlagGroup
	Shared []string
}

func render(root *cobra.Command) (string, error) {
	var sections []section
	described := map[string]bool{}
	for _, name := range []string{"sync", "run", "undo", "trash"} {
		command, _, err := root.Find([]string{name})
		if err != nil {
			return "", err
		}
		sections = append(sections, newSection(command, described))
	}
	keys, err := readKeys("docs/treesync.schema.json")
	if err != nil {
		return "", err
	}
	intro, _, _ := strings.Cut(root.Long, "\n\n")
	funcs := template.FuncMap{"escape": escape, "prose": prose, "option": option, "upper": strings.ToUpper, "join": strings.Join}
	var page strings.Builder
	err = template.Must(template.New("page").Funcs(funcs).Parse(pageTemplate)).
		Execute(&page, contents{Root: root, Intro: intro, Sections: sections, Keys: keys})
	return page.String(), err
}

func newSection(command *cobra.Command, described map[string]bool) section {
	s := section{Command: command}
	for _, group := range cli.FlagGroups(command) {
		fresh := cli.FlagGroup{Title: group.Title}
		for _, flag := range group.Flags {
			if described[option(flag)] {
				s.Shared = append(s.Shared, "--"+flag.Name)
			} else {
				fresh.Flags, described[option(flag)] = append(fresh.Flags, flag), true
			}
		}
		if fresh.Flags != nil {
			s.Groups = append(s.Groups, fresh)
		}
	}
	return s
}

// keyGroup describes, by key, the keys of one place in a task file.
type keyGroup struct {
	Title string
	Keys  map[string]string
}

type schema struct {
	Ref                     string `json:"$ref"`
	Description             string
	Properties, Definitions map[string]schema
}

func readKeys(schemaPath string) ([]keyGroup, error) {
	text, err := os.ReadFile(schemaPath)
	if err != nil {
		return nil, err
	}
	var root schema
	if err := json.Unmarshal(text, &root); err != nil {
		return nil, err
	}
	// The keys that several places share are references to one definition.
	group := func(title string, place schema, shared bool) keyGroup {
		keys := map[string]string{}
		for key, property := range place.Properties {
			if property.Ref != "" && shared {
				keys[key] = root.Definitions[path.Base(property.Ref)].Description
			} else if property.Ref == "" && !shared {
				keys[key] = property.Description
			}
		}
		return keyGroup{title, keys}
	}
	return []keyGroup{
		group("At the top level", root, false),
		group("In a task", root.Definitions["task"], false),
		group("In a source", root.Definitions["source"], false),
		group("In a task or a source", root.Definitions["task"], true),
	}, nil
}

// escape keeps roff from turning what is to be typed into typography.
var escape = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n.", "\n\\&.").Replace

// prose sets help text, in which an indented paragraph is an example.
func prose(text string) string {
	paragraphs := strings.Split(escape(text), "\n\n")
	for i, paragraph := range paragraphs {
		if strings.HasPrefix(paragraph, " ") {
			paragraphs[i] = ".EX\n" + paragraph + "\n.EE"
		}
	}
	return strings.Join(paragraphs, "\n.PP\n")
}

func option(flag *pflag.Flag) string {
	placeholder, text := pflag.UnquoteUsage(flag)
	tag := `\fB` + escape("--"+flag.Name) + `\fR`
	if flag.Shorthand != "" {
		tag = `\fB\-` + flag.Shorthand + `\fR, ` + tag
	}
	if placeholder != "" {
		tag += ` \fI` + placeholder + `\fR`
	}
	return ".TP\n" + tag + "\n" + escape(text)
}
