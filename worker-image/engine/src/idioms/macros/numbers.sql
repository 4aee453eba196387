if | iff(condition, a, b) = CASE WHEN condition THEN a ELSE b END
if(condition, a) = CASE WHEN condition THEN a END
-- DataFusion's would give the results the type of the value that it tests.
nvl2(value, a, b) = CASE WHEN value IS NOT NULL THEN a ELSE b END
isnull(value) = value IS NULL
isnotnull(value) = value IS NOT NULL
equal_null(a, b) = a IS NOT DISTINCT FROM b
nullifzero(n) = nullif(n, 0)
zeroifnull(n) = coalesce(n, 0)
typeof(value) = qc_type_name(arrow_typeof(value))
string(value) = CAST(value AS TEXT)
int(value) = CAST(value AS INT)
bigint(value) = CAST(value AS BIGINT)
double(value) = CAST(value AS DOUBLE)

sign(n: integer) = CAST(signum(n) AS INT)
sign(n) = signum(n)
ceiling(n) = "ceil"(n)
truncate(n) = trunc(n)
truncate(n, digits) = trunc(n, digits)
mod(a, b) = a % b
div(a, b) = CAST(a / b AS BIGINT)
try_divide | safe_divide(a, b) = CAST(a AS DOUBLE) / nullif(b, 0)
log1p(n) = ln(1 + CAST(n AS DOUBLE))
e() = exp(1)
nan() = CAST('NaN' AS DOUBLE)
infinity() = CAST('Infinity' AS DOUBLE)
is_nan(n) = isnan(n)
is_finite | isfinite(n) = abs(CAST(n AS DOUBLE)) < CAST('Infinity' AS DOUBLE)
is_infinite | isinf(n) = abs(CAST(n AS DOUBLE)) = CAST('Infinity' AS DOUBLE)
bitwise_and(a, b) = a & b
bitwise_or(a, b) = a | b
bitwise_xor | xor(a, b) = a ^ b
