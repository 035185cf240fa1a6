# A script in place of a model: its task and its brief come on stdin, and its reply goes to stdout.
advice=$(grep 'migrations before' | grep -oE '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}' | head -n 1)

if [ -n "$advice" ]; then
  echo "Deployed at the first try, following $advice."
elif [ "$HAWKINS_ATTEMPT" = 1 ]; then
  echo 'health check failed: column "invoice.currency" does not exist' >&2
  exit 1
else
  echo "Deployed, after some digging."
  echo "LESSON: Run the database migrations before you deploy billing."
fi
