package option

// DefaultExcludes chooses the names that are neither copied nor deleted.
type DefaultExcludes string

const (
	DefaultExcludesVCS    DefaultExcludes = "vcs"
	DefaultExcludesGradle DefaultExcludes = "gradle"
	DefaultExcludesNone   DefaultExcludes = "none"
)

func (DefaultExcludes) Values() []DefaultExcludes {
	return []DefaultExcludes{DefaultExcludesVCS, DefaultExcludesGradle, DefaultExcludesNone}
}

// Match returns the entry of the list that covers a name, or "".
func (d DefaultExcludes) Match(name string) string {
	if d == DefaultExcludesNone {
		return ""
	}
	switch name {
	case ".git", ".hg", ".svn", ".bzr":
		return name
	}
	if d == DefaultExcludesGradle {
		return matchGradleList(name)
	}
	return ""
}

func matchGradleList(name string) string {
	switch name {
	case ".DS_Store", "CVS", ".cvsignore", "SCCS", "vssver.scc", ".gitattributes", ".gitignore",
		".gitmodules", ".hgignore", ".hgsub", ".hgsubstate", ".hgtags", ".bzrignore":
		return name
	}
	first, last := name[0], name[len(name)-1]
	switch {
	case last == '~':
		return "*~"
	case len(name) < 2:
		return ""
	case first == last && (first == '#' || first == '%'):
		return name[:1] + "*" + name[:1]
	case first == '.' && (name[1] == '#' || name[1] == '_'):
		return name[:2] + "*"
	}
	return ""
}
