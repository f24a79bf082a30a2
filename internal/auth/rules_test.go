package auth

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/docket/docket/internal/catalog"
)

func TestIsNarrower(t *testing.T) {
	before := catalog.Rules{Readers: []string{"a", "b"}, Writers: []string{"b"}, Denied: []string{"c"}}
	for name, c := range map[string]struct {
		after    catalog.Rules
		expected bool
	}{
		"same":           {before, false},
		"reader removed": {catalog.Rules{Readers: []string{"b"}, Writers: []string{"b"}, Denied: []string{"c"}}, true},
		"writer demoted": {catalog.Rules{Readers: []string{"a", "b"}, Denied: []string{"c"}}, true},
		"denial added":   {catalog.Rules{Readers: []string{"a", "b"}, Writers: []string{"b"}, Denied: []string{"c", "d"}}, true},
		"denial removed": {catalog.Rules{Readers: []string{"b"}, Writers: []string{"b"}}, false},
		"reader swapped": {catalog.Rules{Readers: []string{"d"}, Denied: []string{"c"}}, false},
		"made public":    {catalog.Rules{Readers: []string{foldedPublic}, Denied: []string{"c"}}, false},
	} {
		require.Equal(t, c.expected, IsNarrower(c.after, before), name)
	}
	require.True(t, IsNarrower(catalog.Rules{Readers: []string{"a"}}, catalog.Rules{Readers: []string{foldedPublic}}))
}

func TestNarrowerRulesGiveNobodyMoreAccess(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	drawIdentities := func() []string {
		return slices.DeleteFunc([]string{"a", "b", foldedPublic}, func(string) bool { return random.IntN(2) == 0 })
	}
	drawRules := func() catalog.Rules {
		return catalog.Rules{Readers: drawIdentities(), Writers: drawIdentities(), Denied: drawIdentities()}
	}
	narrowerCount := 0
	for range 5000 {
		before, after, caller := drawRules(), drawRules(), append(drawIdentities(), foldedPublic)
		if !IsNarrower(after, before) {
			continue
		}
		narrowerCount++
		isCaller := func(identity string) bool { return slices.Contains(caller, identity) }
		permits := func(allowed, denied []string) bool {
			return slices.ContainsFunc(allowed, isCaller) && !slices.ContainsFunc(denied, isCaller)
		}
		require.False(t, permits(after.Readers, after.Denied) && !permits(before.Readers, before.Denied))
		require.False(t, permits(after.Writers, after.Denied) && !permits(before.Writers, before.Denied))
	}
	require.Greater(t, narrowerCount, 100)
}
