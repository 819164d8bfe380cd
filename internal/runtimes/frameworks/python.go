package frameworks

const (
	djangoSettings = "*/settings.py */settings/*.py */*/settings.py */*/settings/*.py settings.py"
	pythonScripts  = "streamlit_app.py app.py main.py Home.py *.py src/*.py app/*.py"
)

func pythonRows() []Row {
	return []Row{
		{
			Name: "Django", Signs: []Sign{{"manage.py */manage.py", `\bdjango\b`}}, Package: "django",
			Makers: []string{"get_wsgi_application", "get_asgi_application", "ProtocolTypeRouter"},
			Build:  "python3 {file} collectstatic --noinput", BuildIf: Sign{djangoSettings, `\bSTATIC_ROOT\b|django_heroku`},
			Data: []string{"db.sqlite3"}, Release: "python3 {file} migrate --noinput",
			SQLite:        Sign{djangoSettings, `django\.db\.backends\.sqlite3`},
			OtherDatabase: Sign{djangoSettings, `backends\.(?:postg|mysql|oracle)|(?i:database_url)|\benv\.db|django_heroku`},
		},
		{
			Name: "Streamlit", Signs: []Sign{{pythonScripts, `^(?:import|from) streamlit\b`}}, Package: "streamlit",
			Start: command("python3 -m streamlit run {file} --server.port $PORT --server.address $HOST " +
				"--server.headless true --server.fileWatcherType none --browser.gatherUsageStats false"),
			OneInstance: true,
		},
		{
			Name: "Gradio", Signs: []Sign{{pythonScripts, `^(?:import|from) gradio\b(?s:.*)\.launch\(`}}, Package: "gradio",
			Start:       command("GRADIO_SERVER_PORT=$PORT GRADIO_ANALYTICS_ENABLED=False python3 {file}"),
			OneInstance: true, Caches: []string{".gradio"},
		},
		{
			Name: "Functions Framework", Package: "functions-framework",
			Signs: []Sign{{"main.py", `^@functions_framework\.(?:http|cloud_event)\s+(?:@.*\s+)*def (\w+)`}},
			Start: command("python3 -m functions_framework --target={1} --host $HOST"),
		},
		{Name: "FastHTML", Makers: []string{"fast_app"}},
		{Name: "Flask", Makers: []string{"Flask"}},
		{Name: "FastAPI", Makers: []string{"FastAPI"}},
		{Name: "Starlette", Makers: []string{"Starlette"}},
		{Name: "Quart", Makers: []string{"Quart"}},
		{Name: "Litestar", Makers: []string{"Litestar"}},
		{Name: "Bottle", Makers: []string{"Bottle"}},
	}
}
