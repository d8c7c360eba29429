-- The coordinator owns its database and nothing else, and no password opens the superuser.
\getenv password POSTGRES_PASSWORD
SET log_min_error_statement = panic; -- or a failure would log the password
CREATE ROLE voicefed LOGIN PASSWORD :'password';
CREATE DATABASE voicefed OWNER voicefed;
ALTER ROLE postgres PASSWORD NULL;
