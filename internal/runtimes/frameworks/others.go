package frameworks

func goRows() []Row {
	return []Row{
		// Without cgo this driver still compiles, and then fails every query.
		{Name: "Go with cgo", Needs: needs("github.com/mattn/go-sqlite3"), BuildVariables: []string{"CGO_ENABLED=1"}},
	}
}

func javaRows() []Row {
	return []Row{
		{Name: "Spring Boot", Needs: needs("org.springframework.boot"), Port: "SERVER_PORT"},
		{Name: "Quarkus", Needs: needs("io.quarkus"), Port: "QUARKUS_HTTP_PORT"},
		{Name: "Micronaut", Needs: needs("io.micronaut"), Port: "MICRONAUT_SERVER_PORT"},
	}
}

func rustRows() []Row {
	return []Row{
		{Name: "Rocket", Needs: needs("rocket"), Port: "ROCKET_PORT"},
		{Name: "Axum", Needs: needs("axum")},
		{Name: "Actix Web", Needs: needs("actix-web")},
	}
}

func rubyRows() []Row {
	rackup := []Sign{{Files: "config.ru"}}
	return []Row{
		{
			Name: "Rails", Signs: []Sign{{"config/application.rb", `Rails::Application`}},
			Build:   "bundle exec rake assets:precompile",
			BuildIf: Sign{"config/initializers/assets.rb app/assets/config/manifest.js", ""},
			// The build loads the app, which wants a key. Nothing that it makes depends on it.
			BuildVariables: []string{"SECRET_KEY_BASE=unused"},
			// Instances share a folder, so none may leave a PID file for the next to find.
			Start: command("bundle exec ruby bin/rails server -b $HOST -p $PORT --pid ${TMPDIR:-/tmp}/rails-$PORT.pid"),
			Variables: map[string]string{
				"RAILS_ENV": "production", "RAILS_LOG_TO_STDOUT": "1", "RAILS_SERVE_STATIC_FILES": "1",
			},
			Key:    Key{Variable: "SECRET_KEY_BASE", Unless: "RAILS_MASTER_KEY"},
			Caches: []string{"tmp", "log"}, Data: []string{"storage", "db"}, Release: "bundle exec rake db:prepare",
			SQLite:        Sign{"config/database.yml", `adapter:\s*sqlite3`},
			OtherDatabase: Sign{"config/database.yml", `adapter:\s*(?:postg|mysql|trilogy)`},
		},
		{Name: "Sinatra", Needs: needs("sinatra"), Signs: rackup, Adjust: rackServer},
		{
			Name: "Sinatra", Signs: []Sign{{"app.rb main.rb server.rb *.rb", `^require ["']sinatra["']`}},
			Start: command("bundle exec ruby {file} -o $HOST -p $PORT"),
		},
		{Name: "Rack", Signs: rackup, Adjust: rackServer},
	}
}

func rackServer(dir string, row *Row) {
	row.Start = command("bundle exec rackup -o $HOST -p $PORT -E production")
	if (Sign{"Gemfile", `["']puma["']`}).Shows(dir) {
		row.Start = command("bundle exec puma -b tcp://$HOST:$PORT")
	}
}

func phpRows() []Row {
	return []Row{{
		Name: "Laravel", Signs: []Sign{{Files: "artisan"}},
		Variables: map[string]string{"APP_ENV": "production", "LOG_CHANNEL": "stderr"},
		Key:       Key{Variable: "APP_KEY", Prefix: "base64:"},
		Caches:    []string{"bootstrap/cache", "storage/framework", "storage/logs"},
		Data:      []string{"database/database.sqlite", "storage"}, Release: "php artisan migrate --force",
		SQLite: Sign{"config/database.php", `'DB_CONNECTION',\s*'sqlite'`},
	}}
}
