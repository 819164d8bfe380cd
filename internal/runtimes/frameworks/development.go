package frameworks

import (
	"regexp"
	"strings"
)

// A program's name starts a command, or follows a runner such as npx or a path. It ends where a word does.
const programStart, wordEnd = `(?:^|[\s/"';&|(])`, `(?:$|[\s"';&|)])`

// developmentServers show sources and stacks to callers, or need a compiler that is not there once an app runs.
var developmentServers = []string{
	`vite +(?:dev|serve|preview)`, `astro +preview`, `parcel +(?:serve|\S+\.html)`,
	`(?:next|nux[ti]|astro|remix|react-router|svelte-kit|vinxi|wrangler|netlify|vercel|turbo|fastapi) +(?:run +)?dev`,
	`remix +vite:dev`, `gatsby +develop`, `(?:ng|nx|webpack|vue-cli-service|ember) +serve`,
	`(?:react-scripts|react-app-rewired|craco|nest|expo|docusaurus) +start`,
	`eleventy(?: +[^\s;&|]+)* +--serve`, `(?:vitepress|vuepress|rsbuild) +dev`, `hexo +serve(?:r)?`,
	`webpack-dev-server`, `live-server`, `lite-server`, `browser-sync`, `nodemon`, `ts-node-dev`, `watchfiles`,
	`runserver(?:_plus)?`, `flask(?: +--?\S+(?: +[^\s-]\S*)?)* +run`,
	`php +-S`, `artisan +serve`, `rerun`, `shotgun`,
	`go +run`, `cargo +(?:run|watch)`, `spring-boot:run`, `quarkus:dev`, `bootRun`, `gradlew? +run`,
}

// withoutSubcommand matches the programs whose default is their development server.
const withoutSubcommand = `(?:^|["';&|(]|\bnpx|\bcross-env) *(?:\w+=\S* +)*(?:vite|next|nux[ti]|parcel)` +
	`(?: +-| *(?:$|["';&|]))`

// ForProduction returns a command without what makes it reload on changes. If it starts a development server all
// the same, the result is "".
func ForProduction(command string) string {
	for _, rewrite := range [][2]string{
		{`\s+--reload-[\w-]+[= ]\S+`, ""},
		{`\s+--reload(` + wordEnd + `)`, "$1"},
		{`\b(node|bun(?: run)?) +--(?:watch|hot) `, "$1 "},
		{`\btsx +watch `, "tsx "},
		{`(?:npx +)?\bnodemon((?: +(?:-r|--require) +\S+)* +[\w./][\w./-]*\.[cm]?js\b)`, "node$1"},
	} {
		command = regexp.MustCompile(rewrite[0]).ReplaceAllString(command, rewrite[1])
	}
	pattern := withoutSubcommand + "|" + programStart + "(?:" + strings.Join(developmentServers, "|") + ")" + wordEnd
	if regexp.MustCompile(pattern).MatchString(command) {
		return ""
	}
	return command
}

// OnlyServesFiles recognises the programs that do for a site what the routers do.
func OnlyServesFiles(command string) bool {
	const servers = `(?:serve|http-server|sirv|(?:gatsby|docusaurus) serve)`
	return regexp.MustCompile(`^(?:npx +(?:-y +|--yes +)?)?` + servers + `(?:[ @][^;&|]*)?$`).MatchString(command)
}

// Skipped is the note for a command that is not run.
func Skipped(where, command string) string {
	return where + " is for development, and is not run: " + command
}
