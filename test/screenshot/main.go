// Screenshot turns a terminal's lines, with their colours, into an SVG picture.
package main

import (
	"bufio"
	"fmt"
	"html"
	"os"
	"regexp"
	"strings"
)

const (
	columns                       = 100
	cellWidth, lineHeight, margin = 9, 19, 14
	paper, ink                    = "#16181d", "#d7dae0"
)

type pen struct {
	colour               string
	bold, faint, reverse bool
}

func (p *pen) apply(codes string) {
	colours := map[string]string{"31": "#f07178", "32": "#98c379", "33": "#e5c07b", "36": "#56b6c2", "39": ink}
	for code := range strings.SplitSeq(codes, ";") {
		if colour, ok := colours[code]; ok {
			p.colour = colour
		} else if code == "0" || code == "" {
			*p = pen{colour: ink}
		}
		p.bold, p.faint, p.reverse = p.bold || code == "1", p.faint || code == "2", p.reverse || code == "7"
	}
}

// draw places each character, so that the columns line up in any font.
func (p pen) draw(text []rune, column, line int) (svg string) {
	x, y, colour := margin+column*cellWidth, margin+line*lineHeight, p.colour
	if p.reverse {
		svg, colour = fmt.Sprintf(`<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`, x, y, (columns-column)*cellWidth,
			lineHeight, colour), paper
	}
	var places, shown []string
	for i, r := range text {
		if r != ' ' {
			places, shown = append(places, fmt.Sprint(x+i*cellWidth)), append(shown, string(r))
		}
	}
	if len(shown) == 0 {
		return svg
	}
	style := map[bool]string{true: ` font-weight="bold"`}[p.bold] + map[bool]string{true: ` opacity=".6"`}[p.faint]
	return svg + fmt.Sprintf(`<text x="%s" y="%d" fill="%s"%s>%s</text>`+"\n", strings.Join(places, " "), y+14, colour,
		style, html.EscapeString(strings.Join(shown, "")))
}

func main() {
	var drawing strings.Builder
	piece, p, line := regexp.MustCompile(`\x1b\[([\d;]*)m|[^\x1b]+`), pen{colour: ink}, 0
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); line++ {
		column := 0
		for _, match := range piece.FindAllStringSubmatch(lines.Text(), -1) {
			if text := []rune(match[0]); text[0] == '\x1b' {
				p.apply(match[1])
			} else {
				drawing.WriteString(p.draw(text, column, line))
				column += len(text)
			}
		}
	}
	fmt.Printf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d"
 font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="15">
<rect width="100%%" height="100%%" rx="8" fill="%s"/>
%s</svg>
`, 2*margin+columns*cellWidth, 2*margin+line*lineHeight, paper, &drawing)
}
