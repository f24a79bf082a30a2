import { type ComponentProps, type ReactNode, type SubmitEvent, useState } from "react";
import { useLocation, useNavigate } from "react-router";
import { useParameters, type Values, withValues } from "../store/places";

export function Field({ label, ...input }: { label: string } & ComponentProps<"input">) {
  const box = input.type === "checkbox";
  return (
    <label className={box ? "check" : "field"}>
      <span>{label}</span>
      <input autoComplete="off" spellCheck={false} {...input} />
    </label>
  );
}

export function Choice({
  label,
  options,
  ...select
}: { label: string; options: [value: string, text: string][] } & ComponentProps<"select">) {
  return (
    <label className="field">
      <span>{label}</span>
      <select {...select}>
        {options.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

/** A field that starts from the page's parameter of its name. */
export function QueryField(props: { name: string } & ComponentProps<typeof Field>) {
  const value = useParameters().get(props.name);
  return props.type === "checkbox" ? (
    <Field value="true" defaultChecked={value === "true"} {...props} />
  ) : (
    <Field defaultValue={value} {...props} />
  );
}

export function QueryChoice(props: { name: string } & ComponentProps<typeof Choice>) {
  return <Choice defaultValue={useParameters().get(props.name)} {...props} />;
}

interface Props {
  label: string;
  /** The page that it leads to, and parameters that have no field. */
  to?: string;
  keep?: Values;
  className?: string;
  children: ReactNode;
}

/** A form whose filled fields become the page's address, so that a reload, the back button and a shared link all show the same. */
export function QueryForm({ label, to, keep, className = "fields", children }: Props) {
  const [navigate, { pathname, search }, { account }] = [useNavigate(), useLocation(), useParameters()];
  // The fields start afresh when the address changes by other means. After a submit they stay, and so does the focus.
  const [shown, setShown] = useState({ search, generation: 0 });
  if (shown.search !== search) setShown({ search, generation: shown.generation + 1 });
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const params = new URLSearchParams({ account });
    const fields = [...new FormData(event.currentTarget)];
    for (const [i, [name, value]] of fields.entries()) {
      // An empty key stays with its value, which would otherwise pass for that of the key before.
      const filled = value !== "" || (name.endsWith("_key") && fields[i + 1]?.[1]);
      if (typeof value === "string" && filled) params[name === "account" ? "set" : "append"](name, value);
    }
    const query = `?${withValues(keep ?? {}, params).toString()}`;
    setShown({ ...shown, search: query });
    void navigate((to ?? pathname) + query);
  };
  return (
    <form key={shown.generation} aria-label={label} className={className} onSubmit={submit}>
      {children}
    </form>
  );
}
