"""The names that C and Python code may use, as lines of text."""

import ast
import re


def declarations(folder):
    """C that compiles only while the headers keep these functions, members, constants and macros."""
    headers = sorted(folder.glob("*.h"))
    text = re.sub(r"(?s)/\*.*?\*/", "", "".join(path.read_text() for path in headers))
    lines = [f"#include <clr/{path.name}>" for path in headers]
    lines.append(
        "#define HAS(owner, name, member)"
        " _Static_assert(__builtin_types_compatible_p("
        "__typeof__(((owner *)0)->name), __typeof__(((struct { member; } *)0)->name)), #name)"
    )
    lines += re.findall(r"(?m)^(?!typedef)\w[\w *]*?\bclr_\w+\([^;{]*\);", text)
    for body, owner in re.findall(r"typedef struct \{([^}]*)\} (clr_\w+);", text):
        for member in body.split(";")[:-1]:
            if hook := re.search(r"\(\*(\w+)\)", member):
                lines.append(f"HAS({owner}, {hook[1]}, {member.strip()});")
            elif kind := re.match(r"\s*((?:const |struct )*\w+) ", member):
                for part in member[kind.end() :].split(","):
                    name = re.findall(r"[a-z_]\w*", part)[-1]
                    lines.append(f"HAS({owner}, {name}, {kind[1]} {part.strip()});")
    for body in re.findall(r"enum \{([^}]*)\}", text):
        lines += [f'_Static_assert(sizeof {name}, "");' for name in re.findall(r"CLR_\w+", body)]
    lines = [" ".join(line.split()) for line in lines]
    macros = re.findall(r"(?m)^#define ((?:CLR|clr)_\w*[^\W_])[( ]", text)
    return "\n".join([*lines, *(f"#ifndef {name}\n#error {name}\n#endif" for name in macros), ""])


def parameters(function):
    """Each one's name, its place if it can be given by position, and its default."""
    given = function.args
    defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults
    places = [f"{place}: " for place in range(len(given.args))] + [""] * len(given.kwonlyargs)
    for place, name, default in zip(places, given.args + given.kwonlyargs, defaults + given.kw_defaults):
        if name.arg not in ("self", "cls"):
            yield place + name.arg + (f"={ast.unparse(default)}" if default else "")


def python_names(package):
    """From the sources, as Python cannot load a library that was built with the sanitizers."""
    nodes = [node for path in sorted(package.glob("*.py")) for node in ast.parse(path.read_text()).body]
    defined = {node.name: node for node in nodes if isinstance(node, (ast.ClassDef, ast.FunctionDef))}
    assigned = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}

    def names(path, node):
        yield path
        if isinstance(node, ast.FunctionDef):
            yield from (f"{path}({parameter})" for parameter in parameters(node))
            return
        for base in map(ast.unparse, node.bases):
            yield from names(path, defined[base]) if base in defined else [f"{path} is a {base}"]
        for member in node.body:
            is_method = isinstance(member, ast.FunctionDef)
            if is_method and not any(ast.unparse(mark) == "overload" for mark in member.decorator_list):
                if not member.name.startswith("_") or (member.name, node.name) == ("__init__", "Learner"):
                    yield from names(f"{path}.{member.name}", member)

    public = ast.literal_eval(assigned["__all__"])
    return [line for name in public for line in names(f"clrun.{name}", defined[name])]
