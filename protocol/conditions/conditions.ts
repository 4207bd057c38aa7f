import jsep from "jsep";
import { attempt, errorOf, stepBudget, type Outcome } from "./outcome.js";
import { BINARY_OPERATORS, FUNCTIONS, member, needBoolean, needList, sizeInSteps, UNARY_OPERATORS } from "./values.js";

const CONDITION_LENGTH_MAX = 1024;
const CONDITION_DEPTH_MAX = 48;

const ITEM = "#";
const CLOSING_BRACE = "}".charCodeAt(0);
const LOGICAL_OPERATORS = new Map([
  ["&&", false],
  ["and", false],
  ["||", true],
  ["or", true],
]);

// jsep parses JavaScript's expressions. These make it read the dialect that Argo Rollouts' templates are written in.
jsep.addIdentifierChar(ITEM);
jsep.addLiteral("nil", null);
jsep.addUnaryOp("not");
jsep.addBinaryOp("or", jsep.binary_ops["||"] ?? 0);
jsep.addBinaryOp("and", jsep.binary_ops["&&"] ?? 0);
jsep.addBinaryOp("in", jsep.binary_ops["<"] ?? 0);
jsep.hooks.add("gobble-token", function (found) {
  if (this.char === "{") {
    this.index++;
    const [test, ...rest] = this.gobbleExpressions(CLOSING_BRACE);
    if (this.code !== CLOSING_BRACE || !test || rest.length > 0) this.throwError("Expected one expression and }");
    this.index++;
    found.node = test;
  } else if (/^\.[a-z_]/i.test(this.expr.slice(this.index, this.index + 2))) {
    found.node = this.gobbleTokenProperty({ type: "Identifier", name: ITEM });
  }
});

interface Scope {
  result: unknown;
  item?: unknown;
  spend: (steps?: number) => void;
}
type Evaluator = (scope: Scope) => unknown;
type CompileChild = (node: jsep.Expression | null | undefined, hasItem?: boolean) => Evaluator;

function compileCall({ callee, arguments: written }: jsep.CallExpression, child: CompileChild): Evaluator {
  const name = callee.type === "Identifier" ? (callee as jsep.Identifier).name : undefined;
  const isQuantifier = name === "all" || name === "any";
  const builtin = FUNCTIONS.get(name ?? "");
  if (!builtin && !isQuantifier) {
    throw new Error(`${name ?? "a field"} is not a function: use all, any, ${[...FUNCTIONS.keys()].join(", ")}`);
  }
  const wanted = builtin?.length ?? 2;
  if (written.length !== wanted) throw new Error(`${name} takes ${wanted} argument(s), not ${written.length}`);

  if (builtin) {
    const operands = written.map((each) => child(each));
    return (scope) => {
      const values = operands.map((operand) => operand(scope));
      scope.spend(sizeInSteps(values[0]));
      return builtin(...values);
    };
  }
  const [list, test] = [child(written[0]), child(written[1], true)];
  return (scope) => {
    const holds = (item: unknown): boolean => needBoolean(`the test of ${name}`, test({ ...scope, item }));
    const items = needList(`${name}`, list(scope));
    return name === "all" ? items.every(holds) : items.some(holds);
  };
}

function compileBinary({ operator, ...sides }: jsep.BinaryExpression, child: CompileChild): Evaluator {
  const [left, right] = [child(sides.left), child(sides.right)];
  const settledBy = LOGICAL_OPERATORS.get(operator);
  if (settledBy !== undefined) {
    return (scope) =>
      needBoolean(operator, left(scope)) === settledBy ? settledBy : needBoolean(operator, right(scope));
  }
  const apply = BINARY_OPERATORS.get(operator);
  if (!apply) throw new Error(`${operator} is not an operator: use && || ${[...BINARY_OPERATORS.keys()].join(" ")}`);
  return (scope) => apply(left(scope), right(scope), scope.spend);
}

function compileNode(node: jsep.CoreExpression, hasItem: boolean, child: CompileChild): Evaluator {
  switch (node.type) {
    case "Literal":
      return () => node.value;
    case "Identifier":
      if (node.name === "result") return (scope) => scope.result;
      if (node.name !== ITEM) throw new Error(`${node.name} is not known: use result, or put text in quotes`);
      if (!hasItem) throw new Error("# and a leading dot mean the item of all or any: use result here");
      return (scope) => scope.item;
    case "ArrayExpression": {
      const items = node.elements.map((each) => child(each));
      return (scope) => items.map((item) => item(scope));
    }
    case "MemberExpression": {
      const container = child(node.object);
      const key: Evaluator = node.computed ? child(node.property) : () => node.property.name;
      return (scope) => {
        const value = container(scope);
        if (!node.optional) return member(value, key(scope));
        return value === null || value === undefined ? null : (member(value, key(scope)) ?? null);
      };
    }
    case "UnaryExpression": {
      const [apply, operand] = [UNARY_OPERATORS.get(node.operator), child(node.argument)];
      if (!apply) throw new Error(`${node.operator} is not an operator: use ! or -`);
      return (scope) => apply(operand(scope));
    }
    case "BinaryExpression":
      return compileBinary(node, child);
    case "ConditionalExpression": {
      const [test, ifTrue, ifFalse] = [child(node.test), child(node.consequent), child(node.alternate)];
      return (scope) => (needBoolean("?", test(scope)) ? ifTrue : ifFalse)(scope);
    }
    case "CallExpression":
      return compileCall(node, child);
    default:
      throw new Error("it must be one expression, such as result < 0.05");
  }
}

/** Everything that can be known to be wrong without a result is thrown here, and not by the evaluator. */
function compile(node: jsep.Expression | null | undefined, depth: number, hasItem: boolean): Evaluator {
  if (!node) throw new Error("an expression is missing");
  if (depth > CONDITION_DEPTH_MAX) throw new Error(`it is nested deeper than ${CONDITION_DEPTH_MAX} levels`);
  const child: CompileChild = (each, childHasItem = hasItem) => compile(each, depth + 1, childHasItem);
  const evaluate = compileNode(node as jsep.CoreExpression, hasItem, child);
  return (scope) => {
    scope.spend();
    return evaluate(scope);
  };
}

function compileCondition(text: string): Evaluator {
  if (text.length > CONDITION_LENGTH_MAX) throw new Error(`it is longer than ${CONDITION_LENGTH_MAX} characters`);
  return compile(jsep(text), 1, false);
}

/** What is wrong with a condition whatever the result, or undefined. */
export function conditionError(text: string): string | undefined {
  return errorOf(() => compileCondition(text));
}

export function evaluateCondition(text: string, result: unknown): Outcome<boolean> {
  return attempt(() => needBoolean("a condition", compileCondition(text)({ result, spend: stepBudget() })));
}
