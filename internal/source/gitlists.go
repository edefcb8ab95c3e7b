package source

import (
	"context"
	"sync"

	"github.com/treesync/treesync/internal/gitfiles"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/report"
)

// GitLists remembers what Git has listed, so that a tree with a scope need not run Git for
// files that are known to be selected. If such a tree meets any other, it is refused with
// ErrPlanOutdated, and the next one asks Git. The zero GitLists is ready for use.
type GitLists struct {
	mu sync.Mutex
	// byPath is keyed by the real path of a source.
	byPath map[string]*gitList
}

// gitList is Git's answer for one source. Nothing changes it once it is made.
type gitList struct {
	*gitfiles.Listing
	// names is what gitView.listed starts as.
	names pathtree.Tree
}

// Forget must be called when an ignore file or Git's index may have changed.
func (l *GitLists) Forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byPath = nil
}

func (l *GitLists) get(path string) *gitList {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byPath[path]
}

func (l *GitLists) put(path string, list *gitList) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byPath == nil {
		l.byPath = map[string]*gitList{}
	}
	l.byPath[path] = list
}

// listByGit returns an earlier list of the source if that may do, and otherwise runs Git.
func (r *Root) listByGit(ctx context.Context) (*gitList, error) {
	lists := r.tree.GitLists
	if lists != nil && r.tree.Scope != nil {
		if earlier := lists.get(r.At.Path); earlier != nil {
			r.reusesGitList = true
			return earlier, nil
		}
	}
	listing, err := gitfiles.List(ctx, r.At.Path)
	if err != nil {
		return nil, err
	}
	view := gitView{foldsCase: listing.IgnoresCase}
	view.list(listing)
	list := &gitList{Listing: listing, names: view.listed}
	if lists != nil {
		lists.put(r.At.Path, list)
	}
	return list, nil
}

// noteUnlisted is told of a file that no rule ignores, and that Git's list lacks.
func (r *Root) noteUnlisted() {
	if r.reusesGitList {
		r.tree.GitLists.Forget()
		r.tree.Log.Refuse(report.Refuse(report.ErrPlanOutdated, r.Label, "a file has come since Git was asked", ""))
	}
}
