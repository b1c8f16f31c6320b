package fault

import "strings"

// Nearest returns the known word that typed most likely misspells, or "" when none is close.
func Nearest(typed string, known []string) string {
	typed = strings.ToLower(typed)
	best, bestDistance := "", 0
	for _, word := range known {
		allowed := max(2, len(word)/3)
		if len(typed) > len(word)+allowed {
			continue
		}
		distance := editDistance(typed, strings.ToLower(word))
		if distance <= allowed && distance < len(word) && (best == "" || distance < bestDistance) {
			best, bestDistance = word, distance
		}
	}
	return best
}

// Hint tells the user what to write in place of an unknown word.
func Hint(typed string, known []string) string {
	if word := Nearest(typed, known); word != "" {
		return "did you mean " + word + "?"
	}
	return "use one of " + strings.Join(known, ", ")
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
