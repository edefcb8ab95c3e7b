package pathtree

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheTwoKindsOfScope(t *testing.T) {
	assert.Equal(t, Scope{"a": {"b": {}}, "c": {}}, Entries("a/b", "a", "./c/"))
	assert.Equal(t, Scope{"a": {"b": nil}, "c": nil}, Subtrees("a/b", "c/d", "c", "c/e/f"))
	assert.Equal(t, Scope{}, Subtrees())
	assert.Nil(t, Subtrees("a", "."))
}

func TestSteppingThroughAScope(t *testing.T) {
	scope := Subtrees("a/b")
	assert.False(t, scope.Has("b"))
	assert.True(t, scope.Reaches("a") && scope.Reaches("a/b/c"))
	assert.False(t, scope.Reaches("a/c"))
	assert.True(t, scope["a"].Has("b"))
	assert.True(t, scope.Below("a/b/c").Has("anything"))
	assert.False(t, scope.Below("a/c").Has("anything"))
	assert.False(t, Entries("a/b").Below("a/b").Has("anything"))
}
