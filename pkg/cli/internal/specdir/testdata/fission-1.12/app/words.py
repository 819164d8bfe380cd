GREETING = "hello from 1.12"
