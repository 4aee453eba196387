# Subqueries in standard SQL. `Case` in cases.py has the keys.

# In WHERE
- sql: SELECT id FROM customers WHERE id IN (SELECT customer_id FROM orders)
- sql: SELECT id FROM customers WHERE id NOT IN (SELECT customer_id FROM orders WHERE customer_id IS NOT NULL)
- sql: SELECT count(*) FROM customers WHERE id NOT IN (SELECT customer_id FROM orders)
- sql: SELECT id FROM employees WHERE bonus NOT IN (SELECT qty FROM order_items WHERE qty > 100)
- sql: SELECT id FROM employees WHERE bonus NOT IN (SELECT qty FROM order_items WHERE qty > 0)
- sql: SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id)
- sql: >-
    SELECT id FROM customers c WHERE NOT EXISTS (SELECT * FROM orders o WHERE o.customer_id = c.id AND o.status =
    'paid')
- sql: >-
    SELECT id FROM customers c WHERE country = 'UK' OR EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND
    amount > 200)
- sql: SELECT id FROM customers WHERE country = 'US' OR id NOT IN (SELECT customer_id FROM orders)
- sql: SELECT id FROM customers WHERE (id IN (SELECT customer_id FROM orders)) IS NULL
- sql: SELECT id FROM customers WHERE (id IN (SELECT customer_id FROM orders)) IS NOT TRUE
- sql: SELECT id FROM customers WHERE NOT (id IN (SELECT manager_id FROM employees WHERE id > 1) AND active)
- sql: >-
    SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND amount > 300) OR NOT
    EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id)
- sql: >-
    SELECT id FROM employees e WHERE salary IN (SELECT salary FROM employees x WHERE x.dept = e.dept AND x.id <> e.id)
- sql: >-
    SELECT id FROM employees e WHERE bonus NOT IN (SELECT bonus FROM employees x WHERE x.dept = e.dept AND x.id <> e.id)
- sql: SELECT id FROM orders WHERE amount > (SELECT avg(amount) FROM orders)
- sql: SELECT id FROM employees e WHERE salary = (SELECT max(salary) FROM employees x WHERE x.dept = e.dept)
- sql: SELECT id FROM customers c WHERE (SELECT count(*) FROM orders o WHERE o.customer_id = c.id) = 0
- sql: SELECT id FROM customers c WHERE (SELECT sum(amount) FROM orders o WHERE o.customer_id = c.id) IS NULL
- sql: >-
    SELECT id FROM employees WHERE salary BETWEEN (SELECT min(salary) FROM employees WHERE dept = 'sales') AND (SELECT
    avg(salary) FROM employees)
- sql: SELECT id FROM employees WHERE id IN ((SELECT min(id) FROM customers), (SELECT max(id) FROM customers), 3)
  refusal: Expected
- sql: >-
    SELECT id FROM customers c WHERE (SELECT max(customer_id) FROM orders o WHERE o.customer_id = c.id) IN (SELECT
    manager_id FROM employees)
- sql: SELECT id FROM customers WHERE id + 1 IN (SELECT customer_id * 2 FROM orders)
- sql: SELECT id FROM customers c WHERE 'paid' IN (SELECT status FROM orders o WHERE o.customer_id = c.id)
- sql: SELECT id FROM customers c WHERE 35 NOT IN (SELECT amount FROM orders o WHERE o.customer_id = c.id)

# ANY and ALL
- sql: SELECT id FROM employees WHERE salary > ALL (SELECT salary FROM employees WHERE dept = 'sales')
- sql: SELECT id FROM employees WHERE salary < ANY (SELECT salary FROM employees WHERE dept = 'sales')
- sql: SELECT id FROM employees WHERE bonus = SOME (SELECT qty FROM order_items)
- sql: SELECT id FROM employees WHERE bonus <> ALL (SELECT bonus FROM employees WHERE id < 3)
- sql: SELECT id FROM employees WHERE bonus <> ANY (SELECT bonus FROM employees WHERE dept = 'sales')
- sql: SELECT id FROM employees WHERE bonus = ALL (SELECT bonus FROM employees WHERE id IN (6, 7))
- sql: SELECT id FROM employees WHERE bonus > ALL (SELECT qty FROM order_items WHERE false)
- sql: SELECT id FROM employees WHERE NOT (bonus >= ALL (SELECT bonus FROM employees))
- sql: SELECT id FROM employees e WHERE salary >= ALL (SELECT salary FROM employees x WHERE x.dept = e.dept)
- sql: SELECT id FROM employees e WHERE bonus > ANY (SELECT bonus FROM employees x WHERE x.hired < e.hired)
- sql: SELECT id, bonus > ALL (SELECT qty FROM order_items) FROM employees
- sql: SELECT id, bonus <= ANY (SELECT qty FROM order_items) FROM employees
- sql: SELECT id, bonus >= ALL (SELECT bonus FROM employees x WHERE x.dept = e.dept) FROM employees e
- sql: SELECT id, bonus <> ANY (SELECT bonus FROM employees x WHERE x.dept = e.dept) FROM employees e
- sql: SELECT id, bonus = ALL (SELECT bonus FROM employees x WHERE x.manager_id = e.manager_id) FROM employees e
- sql: SELECT id FROM orders WHERE order_date > ALL (SELECT signup_date FROM customers)
- sql: SELECT id, name < ANY (SELECT name FROM employees x WHERE x.manager_id = e.id) FROM employees e
- sql: SELECT id FROM orders WHERE amount > ALL (SELECT avg(amount) FROM orders GROUP BY status)

# In the select list
- sql: SELECT id, id IN (SELECT customer_id FROM orders) FROM customers
- sql: SELECT id, id NOT IN (SELECT customer_id FROM orders) FROM customers
- sql: SELECT id, bonus IN (SELECT qty FROM order_items WHERE qty IS NOT NULL) FROM employees
- sql: SELECT id, bonus IN (SELECT qty FROM order_items WHERE qty < 0) FROM employees
- sql: SELECT id, bonus IN (SELECT bonus FROM employees x WHERE x.dept = e.dept AND x.id <> e.id) FROM employees e
- sql: SELECT id, bonus NOT IN (SELECT bonus FROM employees x WHERE x.id < e.id) FROM employees e
- sql: SELECT id, EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id) FROM customers c
- sql: SELECT id, NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND amount IS NULL) FROM customers c
- sql: SELECT EXISTS (SELECT 1 FROM orders WHERE amount > 400), 3 IN (SELECT id FROM customers)
- sql: SELECT NULL IN (SELECT id FROM customers), NULL IN (SELECT id FROM customers WHERE id < 0)
- sql: SELECT (SELECT count(*) FROM orders), (SELECT max(salary) FROM employees)
- sql: SELECT id, amount / (SELECT sum(amount) FROM orders) FROM orders
- sql: SELECT id, (SELECT name FROM customers c WHERE c.id = o.customer_id) FROM orders o
- sql: SELECT id, (SELECT name FROM customers WHERE id = 99) FROM employees
- sql: >-
    SELECT id, (SELECT count(*) FROM orders o WHERE o.customer_id = c.id), (SELECT max(amount) FROM orders o WHERE
    o.customer_id = c.id) FROM customers c
- sql: SELECT id, (SELECT count(*) + 1 FROM orders o WHERE o.customer_id = c.id) FROM customers c
- sql: SELECT id, (SELECT coalesce(sum(amount), -1) FROM orders o WHERE o.customer_id = c.id) FROM customers c
- sql: SELECT id, coalesce((SELECT sum(qty * price) FROM order_items i WHERE i.order_id = o.id), 0) FROM orders o
- sql: SELECT id, (SELECT count(DISTINCT status) FROM orders o WHERE o.customer_id = c.id) FROM customers c
- sql: SELECT id, (SELECT count(*) FILTER (WHERE amount > 50) FROM orders o WHERE o.customer_id = c.id) FROM customers c
- sql: >-
    SELECT id, (SELECT string_agg(status, ',' ORDER BY o.id) FROM orders o WHERE o.customer_id = c.id) FROM customers c
- sql: SELECT id, (SELECT e.salary + 1) FROM employees e
- sql: SELECT id, (SELECT e.salary - avg(x.salary) FROM employees x WHERE x.dept = e.dept) FROM employees e
- sql: SELECT id, (SELECT sum(x.salary - e.salary) FROM employees x WHERE x.dept = e.dept) FROM employees e
- sql: SELECT id, (SELECT DISTINCT customer_id FROM orders o WHERE o.customer_id = c.id) FROM customers c
- sql: SELECT DISTINCT (SELECT country FROM customers c WHERE c.id = o.customer_id) FROM orders o
- sql: SELECT id, active AND id IN (SELECT customer_id FROM orders) FROM customers

# In CASE
- sql: >-
    SELECT id, CASE WHEN EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id) THEN 'buyer' ELSE 'lead' END FROM
    customers c
- sql: >-
    SELECT id, CASE WHEN id IN (SELECT manager_id FROM employees) THEN 'boss' WHEN id NOT IN (SELECT manager_id FROM
    employees) THEN 'no' END FROM employees
- sql: >-
    SELECT id, CASE WHEN active THEN (SELECT max(amount) FROM orders o WHERE o.customer_id = c.id) ELSE (SELECT
    min(amount) FROM orders) END FROM customers c
- sql: >-
    SELECT id, CASE (SELECT count(*) FROM orders o WHERE o.customer_id = c.id) WHEN 0 THEN 'none' WHEN 1 THEN 'one' ELSE
    'many' END FROM customers c
- sql: >-
    SELECT id, CASE WHEN salary >= ALL (SELECT salary FROM employees x WHERE x.dept = e.dept) THEN 1 ELSE 0 END FROM
    employees e
- sql: >-
    SELECT id FROM customers c WHERE CASE WHEN active THEN EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id)
    ELSE id IN (SELECT manager_id FROM employees) END
- sql: >-
    SELECT id, CASE WHEN (SELECT count(*) FROM orders o WHERE o.customer_id = c.id) = 1 THEN (SELECT max(status) FROM
    orders o WHERE o.customer_id = c.id) END FROM customers c

# In aggregates and windows
- sql: >-
    SELECT sum(CASE WHEN EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id) THEN 1 ELSE 0 END) FROM customers c
- sql: SELECT count(*) FILTER (WHERE id IN (SELECT customer_id FROM orders)) FROM customers
- sql: SELECT country, sum((SELECT count(*) FROM orders o WHERE o.customer_id = c.id)) FROM customers c GROUP BY country
- sql: SELECT dept, max(salary - (SELECT avg(salary) FROM employees)) FROM employees GROUP BY dept
- sql: >-
    SELECT dept, (SELECT count(*) FROM employees x WHERE x.dept = e.dept AND x.bonus > 5) FROM employees e GROUP BY dept
- sql: SELECT dept, sum(salary) > (SELECT avg(amount) FROM orders) FROM employees GROUP BY dept
- sql: SELECT dept, min(id) IN (SELECT manager_id FROM employees) FROM employees GROUP BY dept
- sql: SELECT id, rank() OVER (ORDER BY (SELECT count(*) FROM orders o WHERE o.customer_id = c.id)) FROM customers c
- sql: >-
    SELECT id, count(*) OVER (PARTITION BY EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id)) FROM customers c
- sql: SELECT id, sum((SELECT count(*) FROM orders o WHERE o.customer_id = c.id)) OVER (ORDER BY id) FROM customers c

# In HAVING
- sql: SELECT dept FROM employees GROUP BY dept HAVING avg(salary) > (SELECT avg(salary) FROM employees)
- sql: SELECT customer_id FROM orders GROUP BY customer_id HAVING customer_id IN (SELECT id FROM customers WHERE active)
- sql: SELECT status FROM orders GROUP BY status HAVING count(*) >= ALL (SELECT count(*) FROM orders GROUP BY status)
- sql: >-
    SELECT dept FROM employees e GROUP BY dept HAVING EXISTS (SELECT 1 FROM employees x WHERE x.dept = e.dept AND bonus
    IS NULL)
- sql: >-
    SELECT dept FROM employees e GROUP BY dept HAVING max(salary) > (SELECT avg(salary) FROM employees x WHERE x.dept =
    e.dept)
- sql: SELECT dept FROM employees GROUP BY dept HAVING count(*) NOT IN (SELECT qty FROM order_items WHERE qty < 3)
- sql: SELECT dept FROM employees e GROUP BY dept HAVING EXISTS (SELECT 1 FROM orders WHERE amount > sum(e.salary))
  refusal: not allowed in the WHERE clause
- sql: SELECT dept FROM employees GROUP BY dept HAVING count(*) > 3 OR min(id) IN (SELECT customer_id FROM orders)
- sql: SELECT count(*) FROM orders HAVING count(*) > (SELECT count(*) FROM customers)
- sql: >-
    SELECT dept FROM employees GROUP BY dept HAVING max(salary) < ANY (SELECT amount FROM orders WHERE status = 'paid')

# In ORDER BY
- sql: SELECT id FROM customers c ORDER BY (SELECT count(*) FROM orders o WHERE o.customer_id = c.id) DESC, id
  ordered: true
- sql: >-
    SELECT id FROM customers c ORDER BY (SELECT max(amount) FROM orders o WHERE o.customer_id = c.id) NULLS FIRST, id
    LIMIT 5
  ordered: true
- sql: >-
    SELECT id FROM customers c ORDER BY EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND status = 'paid'),
    id
  ordered: true
- sql: SELECT id FROM employees ORDER BY id IN (SELECT manager_id FROM employees) NULLS LAST, id DESC
  ordered: true
- sql: SELECT id FROM employees ORDER BY abs(salary - (SELECT avg(salary) FROM employees)), id
  ordered: true
- sql: >-
    SELECT id FROM employees e ORDER BY CASE WHEN salary >= ALL (SELECT salary FROM employees x WHERE x.dept = e.dept)
    THEN 0 ELSE 1 END, id
  ordered: true
- sql: >-
    SELECT dept FROM employees e GROUP BY dept ORDER BY (SELECT min(id) FROM employees x WHERE x.dept = e.dept) NULLS
    LAST
  ordered: true
- sql: SELECT id, (SELECT count(*) FROM orders o WHERE o.customer_id = c.id) AS n FROM customers c ORDER BY n, id
  ordered: true

# In GROUP BY
- sql: SELECT count(*) FROM customers c GROUP BY (SELECT count(*) FROM orders o WHERE o.customer_id = c.id)
- sql: SELECT count(*) FROM customers c GROUP BY EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id)
- sql: SELECT id IN (SELECT customer_id FROM orders) AS buyer, count(*) FROM customers GROUP BY buyer
- sql: SELECT (SELECT country FROM customers c WHERE c.id = o.customer_id), sum(amount) FROM orders o GROUP BY 1
- sql: SELECT amount > (SELECT avg(amount) FROM orders), count(*) FROM orders GROUP BY 1
- sql: >-
    SELECT CASE WHEN EXISTS (SELECT 1 FROM order_items i WHERE i.order_id = o.id) THEN 'full' ELSE 'empty' END AS kind,
    status, count(*) FROM orders o GROUP BY kind, status
- sql: SELECT count(*) FROM employees GROUP BY salary > ALL (SELECT salary FROM employees WHERE dept = 'sales')

# In join conditions
- sql: >-
    SELECT c.id, o.id FROM customers c JOIN orders o ON o.id = (SELECT max(x.id) FROM orders x WHERE x.customer_id =
    c.id)
- sql: >-
    SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.id = (SELECT max(x.id) FROM orders x WHERE x.customer_id
    = c.id)
  duckdb: SELECT id, (SELECT max(o.id) FROM orders o WHERE o.customer_id = c.id) FROM customers c
- sql: >-
    SELECT c.id, o.id FROM customers c JOIN orders o ON o.customer_id = c.id AND EXISTS (SELECT 1 FROM order_items i
    WHERE i.order_id = o.id)
- sql: >-
    SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.customer_id = c.id AND EXISTS (SELECT 1 FROM order_items
    i WHERE i.order_id = o.id)
- sql: >-
    SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.customer_id = c.id AND o.id IN (SELECT order_id FROM
    order_items)
- sql: >-
    SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.customer_id = c.id AND c.id NOT IN (SELECT manager_id
    FROM employees WHERE id > 1)
- sql: >-
    SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.customer_id = c.id AND o.amount > (SELECT avg(amount)
    FROM orders)
- sql: >-
    SELECT c.id, o.id FROM customers c RIGHT JOIN orders o ON o.customer_id = c.id AND c.id IN (SELECT manager_id FROM
    employees)
- sql: >-
    SELECT c.id, o.id FROM customers c FULL JOIN orders o ON o.customer_id = c.id AND o.amount > (SELECT avg(amount)
    FROM orders)
- sql: >-
    SELECT c.id, o.id FROM customers c JOIN orders o ON o.customer_id = c.id AND EXISTS (SELECT 1 FROM order_items i
    WHERE i.order_id = o.id AND qty > c.id)
- sql: >-
    SELECT c.id, o.id FROM customers c JOIN orders o ON o.customer_id = c.id AND o.amount >= ALL (SELECT amount FROM
    orders x WHERE x.customer_id = c.id)
- sql: >-
    SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.customer_id = c.id AND EXISTS (SELECT 1 FROM order_items
    i WHERE i.order_id = o.id AND qty > c.id)
  refusal: only one of its sides
  duckdb: >-
    SELECT c.id, o.id FROM customers c LEFT JOIN (SELECT *, (SELECT max(qty) FROM order_items i WHERE i.order_id = o.id)
    AS most FROM orders o) o ON o.customer_id = c.id AND most > c.id
- sql: >-
    SELECT t.id, q.bid FROM trades t JOIN quotes q ON q.symbol = t.symbol AND q.ts = (SELECT max(ts) FROM quotes x WHERE
    x.symbol = t.symbol AND x.ts <= t.ts)

# Row values
- sql: SELECT id FROM employees WHERE (dept, salary) IN (SELECT dept, max(salary) FROM employees GROUP BY dept)
  duckdb: SELECT id FROM employees e WHERE salary = (SELECT max(salary) FROM employees x WHERE x.dept = e.dept)
- sql: SELECT id FROM orders WHERE (id, customer_id) IN (SELECT order_id, qty FROM order_items)
  duckdb: SELECT id FROM orders o WHERE customer_id IN (SELECT qty FROM order_items i WHERE i.order_id = o.id)
- sql: SELECT id FROM employees WHERE (id, salary) NOT IN (SELECT id, salary FROM employees WHERE dept = 'eng')
- sql: SELECT id FROM orders WHERE (id, customer_id) NOT IN (SELECT order_id, qty FROM order_items)
  duckdb: SELECT id FROM orders o WHERE customer_id NOT IN (SELECT qty FROM order_items i WHERE i.order_id = o.id)
- sql: SELECT id, (id, customer_id) IN (SELECT order_id, qty FROM order_items) FROM orders
  duckdb: SELECT id, customer_id IN (SELECT qty FROM order_items i WHERE i.order_id = o.id) FROM orders o
- sql: SELECT id, (id, customer_id) NOT IN (SELECT order_id, qty FROM order_items) FROM orders
  duckdb: SELECT id, customer_id NOT IN (SELECT qty FROM order_items i WHERE i.order_id = o.id) FROM orders o
- sql: >-
    SELECT id FROM employees e WHERE (id, salary) IN (SELECT min(id), max(salary) FROM employees x WHERE x.dept =
    e.dept)
  duckdb: >-
    SELECT id FROM employees e WHERE id = (SELECT min(id) FROM employees x WHERE x.dept = e.dept) AND salary = (SELECT
    max(salary) FROM employees x WHERE x.dept = e.dept)
- sql: SELECT id FROM employees WHERE (dept, salary) = (SELECT dept, salary FROM employees WHERE id = 4)
  duckdb: SELECT id FROM employees WHERE dept = 'eng' AND salary = 110
- sql: SELECT id FROM employees WHERE (salary, id) > (SELECT salary, id FROM employees WHERE id = 4)
  duckdb: SELECT id FROM employees WHERE (salary, id) > (110, 4)
- sql: SELECT id FROM employees WHERE (id, salary) = ANY (SELECT id, salary FROM employees WHERE bonus > 10)
- sql: SELECT id FROM employees WHERE (id, salary) <> ALL (SELECT id, salary FROM employees WHERE bonus > 10)
- sql: >-
    SELECT id FROM employees WHERE id = 1 OR (id, name, salary) IN (SELECT id, name, salary FROM employees WHERE dept =
    'sales')
- sql: SELECT id FROM employees WHERE (id, salary) IN (VALUES (1, 200), (2, 1), (4, 110))

# Correlation through any comparison
- sql: SELECT id, (SELECT count(*) FROM employees x WHERE x.salary > e.salary) FROM employees e
- sql: SELECT id, (SELECT sum(amount) FROM orders x WHERE x.order_date <= o.order_date) FROM orders o
- sql: >-
    SELECT id FROM employees e WHERE (SELECT count(DISTINCT salary) FROM employees x WHERE x.dept = e.dept AND x.salary
    > e.salary) < 2
- sql: >-
    SELECT id FROM employees e WHERE NOT EXISTS (SELECT 1 FROM employees x WHERE x.dept = e.dept AND x.salary >
    e.salary)
- sql: SELECT id, (SELECT count(*) FROM employees x WHERE x.dept IS NOT DISTINCT FROM e.dept) FROM employees e
- sql: SELECT id, (SELECT count(*) FROM employees x WHERE x.bonus IS DISTINCT FROM e.bonus) FROM employees e
- sql: SELECT id, (SELECT max(salary) FROM employees x WHERE x.dept <> e.dept) FROM employees e
- sql: SELECT id, (SELECT count(*) FROM employees x WHERE x.id = e.manager_id OR x.manager_id = e.id) FROM employees e
- sql: >-
    SELECT id, (SELECT avg(salary) FROM employees x WHERE x.salary BETWEEN e.salary - 20 AND e.salary + 20) FROM
    employees e
- sql: >-
    SELECT id, (SELECT count(*) FROM customers c WHERE c.name LIKE substring(e.name FROM 1 FOR 1) || '%') FROM employees
    e
- sql: >-
    SELECT id FROM events v WHERE EXISTS (SELECT 1 FROM events x WHERE x.ts > v.ts AND x.ts < v.ts + INTERVAL '12' HOUR)
- sql: SELECT id, (SELECT count(*) FROM orders WHERE c.active) FROM customers c
- sql: SELECT id, (SELECT count(*) FROM orders WHERE e.bonus IS NULL OR amount < e.bonus) FROM employees e
- sql: SELECT id, (SELECT count(*) FROM employees x WHERE x.id IN (e.id, e.manager_id)) FROM employees e
- sql: >-
    SELECT id, (SELECT count(*) FROM orders o JOIN order_items i ON i.order_id = o.id AND o.customer_id = c.id) FROM
    customers c
- sql: >-
    SELECT id, (SELECT count(i.qty) FROM orders o LEFT JOIN order_items i ON i.order_id = o.id AND i.qty > c.id) FROM
    customers c

# Correlation through aggregates
- sql: >-
    SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id GROUP BY status HAVING
    count(*) > 1)
- sql: SELECT id FROM customers c WHERE EXISTS (SELECT max(amount) FROM orders o WHERE o.customer_id = c.id)
- sql: SELECT id, (SELECT count(*) FROM orders o WHERE o.customer_id = c.id HAVING count(*) < 2) FROM customers c
- sql: SELECT id, (SELECT sum(amount) FROM orders o WHERE o.customer_id = c.id GROUP BY customer_id) FROM customers c
- sql: >-
    SELECT id, (SELECT max(total) FROM (SELECT sum(amount) AS total FROM orders o WHERE o.customer_id = c.id GROUP BY
    status) s) FROM customers c
- sql: SELECT id FROM employees e WHERE EXISTS (SELECT 1 FROM orders GROUP BY status HAVING avg(amount) > e.salary)
- sql: SELECT id FROM employees e WHERE salary IN (SELECT max(salary) FROM employees x WHERE x.id >= e.id GROUP BY dept)
- sql: SELECT id, 0 IN (SELECT count(*) FROM orders o WHERE o.customer_id = c.id) FROM customers c
- sql: >-
    SELECT id, (SELECT count(*) FROM (SELECT status FROM orders o WHERE o.customer_id = c.id GROUP BY ROLLUP (status))
    s) FROM customers c WHERE id < 7
  refusal: cannot have ROLLUP

# Correlation through windows
- sql: >-
    SELECT id, (SELECT max(n) FROM (SELECT row_number() OVER (ORDER BY o.id) AS n FROM orders o WHERE o.customer_id =
    c.id) s) FROM customers c
- sql: >-
    SELECT id FROM employees e WHERE id IN (SELECT id FROM (SELECT id, rank() OVER (ORDER BY salary DESC) AS r FROM
    employees x WHERE x.dept = e.dept) s WHERE r = 2)
- sql: >-
    SELECT id, (SELECT max(step) FROM (SELECT amount - lag(amount) OVER (ORDER BY o.id) AS step FROM orders o WHERE
    o.customer_id = c.id) s) FROM customers c
- sql: SELECT id, (SELECT DISTINCT sum(salary) OVER () FROM employees x WHERE x.id < e.id) FROM employees e
- sql: >-
    SELECT id, 2 IN (SELECT count(*) OVER (PARTITION BY status) FROM orders o WHERE o.customer_id = c.id) FROM customers
    c

# Correlation through set operations
- sql: >-
    SELECT id FROM customers WHERE id IN (SELECT customer_id FROM orders WHERE amount > 200 UNION SELECT manager_id FROM
    employees)
- sql: >-
    SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id UNION ALL SELECT 1 FROM
    employees e WHERE e.manager_id = c.id)
- sql: >-
    SELECT id FROM customers c WHERE EXISTS (SELECT status FROM orders o WHERE o.customer_id = c.id INTERSECT SELECT
    status FROM orders WHERE amount > 300)
- sql: >-
    SELECT id FROM customers c WHERE NOT EXISTS (SELECT status FROM orders WHERE id < 103 EXCEPT SELECT status FROM
    orders o WHERE o.customer_id = c.id)
- sql: >-
    SELECT id, (SELECT count(*) FROM (SELECT status FROM orders o WHERE o.customer_id = c.id UNION SELECT kind FROM
    events v WHERE v.user_id = c.id) s) FROM customers c
- sql: >-
    SELECT product, (SELECT max(n) FROM (SELECT m.jan AS n UNION ALL SELECT m.feb UNION ALL SELECT m.mar) s) FROM
    monthly m
- sql: SELECT product, (SELECT max(n) FROM (VALUES (m.jan), (m.feb), (m.mar)) s (n)) FROM monthly m
- sql: >-
    SELECT id, 5 IN (SELECT qty FROM order_items i WHERE i.order_id = o.id UNION ALL SELECT o.customer_id) FROM orders o

# Correlation through ORDER BY and LIMIT
- sql: >-
    SELECT id, (SELECT status FROM orders o WHERE o.customer_id = c.id ORDER BY created_at DESC LIMIT 1) FROM customers
    c
- sql: >-
    SELECT id, (SELECT o.id FROM orders o WHERE o.customer_id = c.id ORDER BY created_at LIMIT 1 OFFSET 1) FROM
    customers c
- sql: >-
    SELECT id, (SELECT bid FROM quotes q WHERE q.symbol = t.symbol AND q.ts <= t.ts ORDER BY q.ts DESC LIMIT 1) FROM
    trades t
- sql: >-
    SELECT id, (SELECT x.id FROM employees x WHERE x.id <> e.id ORDER BY abs(x.salary - e.salary), x.id LIMIT 1) FROM
    employees e
- sql: >-
    SELECT id FROM employees e WHERE id IN (SELECT id FROM employees x WHERE x.dept = e.dept ORDER BY salary DESC, id
    LIMIT 2)
- sql: SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id LIMIT 1 OFFSET 2)
- sql: >-
    SELECT id, (SELECT status FROM orders o WHERE o.customer_id = c.id GROUP BY status ORDER BY count(*) DESC, status
    LIMIT 1) FROM customers c
- sql: >-
    SELECT id, (SELECT sum(amount) FROM (SELECT amount FROM orders o WHERE o.customer_id = c.id ORDER BY o.id DESC FETCH
    FIRST 2 ROWS ONLY) s) FROM customers c

# Two levels
- sql: >-
    SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND NOT EXISTS (SELECT 1
    FROM order_items i WHERE i.order_id = o.id AND qty > c.id AND c.active))
- sql: >-
    SELECT id, (SELECT count(n) + coalesce(sum(n), 0) FROM orders o LEFT JOIN (SELECT order_id, coalesce(qty, 0) + c.id
    AS n FROM order_items WHERE qty > c.id) i ON i.order_id = o.id WHERE o.customer_id = c.id) FROM customers c
- sql: >-
    SELECT id, (SELECT count(n) FROM orders o LEFT JOIN (SELECT order_id, c.id AS n FROM order_items WHERE qty > 2) i ON
    i.order_id = o.id AND o.id > c.id * 20) FROM customers c
- sql: >-
    SELECT id FROM customers WHERE id IN (SELECT customer_id FROM orders WHERE id IN (SELECT order_id FROM order_items
    WHERE qty > 3))
- sql: >-
    SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND EXISTS (SELECT 1 FROM
    order_items i WHERE i.order_id = o.id AND qty > c.id))
- sql: >-
    SELECT id FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders s WHERE s.id < 103 AND NOT EXISTS (SELECT 1 FROM
    orders o WHERE o.customer_id = c.id AND o.status = s.status))
- sql: >-
    SELECT id, (SELECT count(*) FROM orders o WHERE o.customer_id = c.id AND amount > (SELECT avg(amount) FROM orders x
    WHERE x.customer_id = c.id)) FROM customers c
- sql: >-
    SELECT id, (SELECT sum((SELECT count(*) FROM order_items i WHERE i.order_id = o.id)) FROM orders o WHERE
    o.customer_id = c.id) FROM customers c
- sql: >-
    SELECT id, (SELECT (SELECT name FROM employees g WHERE g.id = m.manager_id) FROM employees m WHERE m.id =
    e.manager_id) FROM employees e
- sql: >-
    SELECT id, EXISTS (SELECT 1 FROM orders o WHERE o.id IN (SELECT order_id FROM order_items WHERE qty = c.id)) FROM
    customers c
- sql: >-
    SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND c.id > ALL (SELECT
    qty FROM order_items i WHERE i.order_id = o.id))
- sql: >-
    WITH totals AS (SELECT customer_id, sum(amount) AS total FROM orders GROUP BY 1) SELECT customer_id FROM totals t
    WHERE total > (SELECT avg(total) FROM totals x WHERE x.customer_id <> t.customer_id)
- sql: >-
    SELECT id, (WITH mine AS (SELECT amount FROM orders o WHERE o.customer_id = c.id) SELECT max(amount) - min(amount)
    FROM mine) FROM customers c

# LATERAL
- sql: SELECT c.id, s.id FROM customers c, LATERAL (SELECT o.id FROM orders o WHERE o.customer_id = c.id) s
- sql: >-
    SELECT c.id, s.n, s.total FROM customers c CROSS JOIN LATERAL (SELECT count(*) AS n, sum(amount) AS total FROM
    orders o WHERE o.customer_id = c.id) s
- sql: >-
    SELECT c.id, s.id FROM customers c LEFT JOIN LATERAL (SELECT o.id FROM orders o WHERE o.customer_id = c.id ORDER BY
    o.id DESC LIMIT 2) s ON true
- sql: >-
    SELECT c.id, s.amount FROM customers c JOIN LATERAL (SELECT amount FROM orders o WHERE o.customer_id = c.id) s ON
    s.amount > c.id * 30
- sql: >-
    SELECT c.id, s.n FROM customers c LEFT JOIN LATERAL (SELECT count(*) AS n FROM orders o WHERE o.customer_id = c.id)
    s ON s.n > 1
  duckdb: SELECT id, (SELECT count(*) FROM orders o WHERE o.customer_id = c.id HAVING count(*) > 1) FROM customers c
- sql: >-
    SELECT id, b.twice FROM employees e, LATERAL (SELECT salary + bonus AS pay) a, LATERAL (SELECT a.pay * 2 AS twice) b
- sql: SELECT product, s.* FROM monthly m, LATERAL (VALUES ('jan', m.jan), ('feb', m.feb)) s (month, sales)
- sql: >-
    SELECT c.id, s.* FROM customers c, LATERAL (SELECT status, count(*) AS n FROM orders o WHERE o.customer_id = c.id
    GROUP BY status) s
- sql: >-
    SELECT e.id, s.* FROM employees e, LATERAL (SELECT x.id, rank() OVER (ORDER BY salary) AS r FROM employees x WHERE
    x.dept = e.dept AND x.id > e.id) s
- sql: >-
    SELECT c.id, s.* FROM customers c, LATERAL (SELECT status FROM orders o WHERE o.customer_id = c.id UNION SELECT
    c.country) s
- sql: >-
    SELECT c.id, s.* FROM customers c LEFT JOIN LATERAL (SELECT o.id, EXISTS (SELECT 1 FROM order_items i WHERE
    i.order_id = o.id AND qty > c.id) AS bulk FROM orders o WHERE o.customer_id = c.id) s ON true
- sql: >-
    SELECT id FROM customers c WHERE EXISTS (SELECT 1 FROM orders o, LATERAL (SELECT sum(qty) AS n FROM order_items i
    WHERE i.order_id = o.id) s WHERE o.customer_id = c.id AND s.n > 4)
