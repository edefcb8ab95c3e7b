package record

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASetFindsJustItsHashesInGroupsOfAnySize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var members, others []Hash
	for dir, size := range map[Hash]int{0: 1, 1 << 60: 2, 2 << 60: 5000, math.MaxUint64: 20} {
		for range size {
			members = append(members, Hash(random.Uint64()).inGroup(dir))
			others = append(others, Hash(random.Uint64()).inGroup(dir), Hash(random.Uint64()))
		}
	}
	slices.Sort(members)
	s := newSet(members)
	for want, hash := range members {
		index, found := s.find(hash)
		require.True(t, found)
		require.Equal(t, want, index)
	}
	for _, hash := range append(others, 0, math.MaxUint64) {
		_, found := s.find(hash)
		require.False(t, found)
	}
}
