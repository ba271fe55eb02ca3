select :a::int, E'\':b', $f$ ; $f$ /* /* */ */; -- :c
create function f() begin atomic select items[1:n]; end